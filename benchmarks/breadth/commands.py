"""The command line, in this process and with its client already made."""

import json
import shlex
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

import rowq
from benchmarks.breadth import cron_and_webhooks, topics
from benchmarks.breadth.cases import FLAT, LINEAR, Case, Interface
from benchmarks.breadth.site import DEAD, DEEP, TEAM, Site, Size, site
from rowq_cli.main import main


def _each(option: str, values: list[str]) -> str:
    return " ".join(f"{option} {value}" for value in values)


def _lines(s: Site) -> Path:
    return s.file("".join(f"{json.dumps({'body': str(n)})}\n" for n in range(s.size.messages)))


def _ids(s: Site) -> str:
    return " ".join(s.last_id() for _ in s.words)


def _key_id(s: Site) -> str:
    return rowq.Access(s.client).create_key("k", send="*").id


def _migration(s: Site) -> str:
    """From the site, which speaks SQS, to a new one."""
    return f"{s.full_queue().name} --from {s.endpoint}"


_CASES = [
    Case("queues", LINEAR, lambda s: TEAM),
    Case("watch", LINEAR, lambda s: f"{TEAM} --times 1"),
    Case("show", FLAT, lambda s: DEEP),
    Case("show, many sources", LINEAR, lambda s: DEAD),
    Case("create", LINEAR, lambda s: f"{s.name()} {_each('--tag', [f'{w}=x' for w in s.words])}"),
    Case("configure", FLAT, lambda s: f"{DEEP} --lease 60"),
    Case("pause", FLAT, lambda s: s.full_queue().name),
    Case("resume", FLAT, lambda s: DEEP),
    # These two count what they are about to remove.
    Case("purge", LINEAR, lambda s: f"{s.full_queue().name} -y"),
    Case("delete", LINEAR, lambda s: f"{s.full_queue().name} -y"),
    Case("send", FLAT, lambda s: f"{DEEP} x"),
    Case("send, a file", LINEAR, lambda s: f"{s.new_queue().name} --file {_lines(s)}"),
    Case("send, a payload", LINEAR, lambda s: f"{DEEP} --payload {s.file(s.body)}"),
    Case("receive", FLAT, lambda s: f"{DEEP} --lease 0"),
    Case("receive, a large body", LINEAR, lambda s: f"{s.holding_body().name} --wait 0"),
    Case("peek", FLAT, lambda s: DEEP),
    Case("peek, a large body", LINEAR, lambda s: f"{s.holding_body().name} --full"),
    Case("peek, all", LINEAR, lambda s: f"{s.full_queue().name} --all"),
    Case("peek, a summary", LINEAR, lambda s: f"{s.full_queue().name} --summary"),
    Case("cancel", LINEAR, lambda s: f"{DEEP} {_ids(s)} -y"),
    Case("cancel, by a filter", LINEAR, lambda s: f"{s.full_queue().name} --where no=match -y"),
    Case("move", LINEAR, lambda s: f"{s.full_queue().name} --to {s.new_queue().name} -y"),
    Case("redrive", LINEAR, lambda s: f"{s.dead_letters().name} --to {s.new_queue().name}"),
    Case("export", LINEAR, lambda s: f"{s.full_queue().name} {s.folder / s.name()}"),
    Case("import", LINEAR, lambda s: f"{s.new_queue().name} {_lines(s)}"),
    Case("migrate", LINEAR, _migration),
    Case("keys create", LINEAR, lambda s: f"k {_each('--send', s.words)}"),
    Case("keys list", LINEAR, lambda s: ""),
    Case("keys revoke", FLAT, lambda s: f"{_key_id(s)} -y"),
    Case("grant", LINEAR, lambda s: f"{s.role()} {_each('--send', s.words)}"),
    Case("grants", LINEAR, lambda s: ""),
    Case("revoke", LINEAR, lambda s: rowq.Access(s.client).grant(s.role(), send=s.words).arn),
    *cron_and_webhooks.COMMANDS,
    *topics.COMMANDS,
]


def _invoke(s: Site, command: str, arguments: str) -> Callable[[], None]:
    def invoke() -> None:
        with (
            site(Size(0, 0, 0, 100, 0)) if command == "migrate" else nullcontext(s) as target,
            mock.patch("rowq_cli.connection.connect", return_value=nullcontext(target.client)),
            # A long poll would wait for a clock that nobody moves.
            mock.patch("rowq_cli.transfer.move_messages.POLL_S", 0),
        ):
            words = shlex.split(f"{command} {arguments}")
            result = CliRunner().invoke(main, words, catch_exceptions=False)
        if result.exit_code:
            raise RuntimeError(result.output)

    return invoke


COMMAND_LINE = Interface("command line", _CASES, _invoke)
