"""The `rowq` command. Its subcommands are those that the modules in `commands` define."""

import io
import pkgutil
import sys
from importlib import import_module

import click

from rowq_cli import commands

_SECTIONS = {
    "Queues": "queues watch show create configure pause resume groups group purge delete",
    "Messages": "send receive peek cancel move redrive history replay cron webhook",
    "Topics": "topics topic publish",
    "Moving in and out": "export import migrate",
    "Access": "keys grant grants revoke",
}


class _Sections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = dict(sorted(self.commands.items()))
        widest = max(map(len, left))
        for title, names in [*_SECTIONS.items(), ("Tools", "")]:
            listed = [(name, left.pop(name)) for name in names.split() or list(left)]
            with formatter.section(title):
                formatter.write_dl(
                    (name.ljust(widest), command.get_short_help_str(formatter.width - widest - 4))
                    for name, command in listed
                )


def _find_commands() -> list[click.Command]:
    modules = pkgutil.iter_modules(commands.__path__, f"{commands.__name__}.")
    values = [value for module in modules for value in vars(import_module(module.name)).values()]
    groups = [value for value in values if isinstance(value, click.Group)]
    nested = {command for group in groups for command in group.commands.values()}
    return [value for value in values if isinstance(value, click.Command) and value not in nested]


def _version(_: click.Context) -> str:
    from rowq import __version__

    return f"rowq, version {__version__}"


@click.group(
    cls=_Sections,
    commands=_find_commands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.custom_version_option(_version)
def main() -> None:
    """A message queue that speaks Amazon SQS's protocol.

    Commands call the local server, unless ROWQ_STACK, ROWQ_ENDPOINT_URL or an option names another.
    """
    # A message may hold characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
