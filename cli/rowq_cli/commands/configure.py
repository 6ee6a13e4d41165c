"""`rowq create` and `rowq configure`"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

from rowq_cli.connection import connected, connection_options
from rowq_cli.parameters import json_option, queue_argument, yes_option
from rowq_cli.terminal import confirm, report

if TYPE_CHECKING:
    import rowq


class _WithSettings(click.Command):
    """A command with an option for each queue setting.

    The options come from the engine, so they are added on first use to keep `rowq --help` fast.
    """

    @cached_property
    def _setting_options(self) -> list[click.Option]:
        from rowq_cli.setting_options import click_options

        return click_options()

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*self._setting_options, *super().get_params(ctx)]


@click.command(cls=_WithSettings)
@click.argument("name", metavar="QUEUE")
@json_option
@connected
def create(client: "rowq.Client", name: str, as_json: bool, **options: Any) -> None:
    """Create a queue. A name that ends in .fifo makes a FIFO queue.

    The command also succeeds if the queue already exists with these settings.
    """
    from rowq_cli.dead_letter_queue import attributes_to_set
    from rowq_cli.settings import QueueSettings, check

    wanted = QueueSettings.from_options(options)
    check(name, wanted, {})
    attributes = attributes_to_set(client, wanted)
    url = client.create_queue(name, tags=wanted.tags, **attributes).url()
    report(url, as_json, name=name, url=url)


@click.command(cls=_WithSettings)
@queue_argument
@click.option("--untag", metavar="NAME", multiple=True, help="Remove a tag.")
@yes_option
@json_option
@connected
def configure(
    client: "rowq.Client",
    name: str,
    untag: tuple[str, ...],
    yes: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Change a queue's settings. The value `off` turns one off."""
    from rowq_cli.dead_letter_queue import attributes_to_set
    from rowq_cli.settings import (
        QueueSettings,
        archive_loss_question,
        check,
        data_loss_questions,
        group_limit_warning,
    )

    queue, wanted = client.queue(name), QueueSettings.from_options(options)
    if not (any(wanted) or untag):
        raise click.UsageError(
            f"Give a setting to change. `rowq show {name}{connection_options()}` lists them."
        )
    current = queue.attributes()
    wanted = wanted.with_current_policy(current)
    check(name, wanted, current)
    questions = data_loss_questions(name, current, wanted.attributes)
    if questions and any(queue.counts()):
        for question in questions:
            confirm(question, yes)
    if about_archive := archive_loss_question(name, current, wanted.attributes):
        confirm(about_archive, yes)
    if (warning := group_limit_warning(name, current, wanted.attributes)) and any(queue.counts()):
        confirm(f"{warning} Remove the limit?", yes)
    if attributes := attributes_to_set(client, wanted):
        queue.configure(**attributes)
    if untag:
        queue.untag(*untag)
    if wanted.tags:
        queue.tag(wanted.tags)
    report(f"Configured {name}.", as_json, name=name, attributes=attributes)
