"""The `rowq` command. Each module in `commands` lists the commands it defines as `COMMANDS`."""

import io
import pkgutil
import sys
from importlib import import_module

import click

from rowq_cli import commands

_SECTIONS = {
    "Queues": "queues watch show create configure pause resume purge delete",
    "Messages": "send receive peek cancel redrive",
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


def _print_version(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        from rowq import __version__

        click.echo(f"rowq, version {__version__}")
        context.exit()


@click.group(
    cls=_Sections,
    commands=[
        command
        for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}.")
        for command in import_module(module.name).COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and exit.",
)
def main() -> None:
    """A message queue that speaks Amazon SQS's protocol.

    Commands call the local server, unless ROWQ_STACK, ROWQ_ENDPOINT_URL or an option names another.
    """
    # A message may hold characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
