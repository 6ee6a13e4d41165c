"""`rowq console`"""

from typing import TYPE_CHECKING

import click

from rowq_cli.connection import connected, connection_options
from rowq_cli.terminal import note, print_line

if TYPE_CHECKING:
    import rowq


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: a free one]"
)
@connected
def console(client: "rowq.Client", port: int) -> None:
    """See and repair the queues in a browser.

    It prints a link to open. The credentials stay in this process, and only a browser that has
    opened a link can use them.
    """
    import asyncio

    from rowq_cli.console.app import HOME, Console
    from rowq_cli.console.guard import Sessions
    from rowq_server.http import HttpServer, listen

    # A wrong endpoint or key is better reported here than in the browser.
    next(client.queues(), None)
    with listen("127.0.0.1", port) as listener:
        home = f"http://127.0.0.1:{listener.getsockname()[1]}{HOME}"
        sessions = Sessions(on_ticket=lambda ticket: print_line(f"{home}#ticket={ticket}"))
        note(
            "Open this link. It works once, and then another is printed. Ctrl-C stops the console."
        )
        app = Console(client, sessions, connection_options(for_any_shell=True))
        server = HttpServer(app, on_start=sessions.issue_ticket)
        asyncio.run(server.serve([listener]))
