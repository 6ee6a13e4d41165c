import re
from pathlib import Path

import pytest

import rowq_cli.console
from rowq.protocol import MAX_REQUEST_BYTES
from rowq_cli.console.guard import Sessions
from tests.rig import vendored

STATIC = Path(rowq_cli.console.__file__).with_name("static")
STRANGERS = {
    "a form, which sets no header": {"x-rowq-console": None},
    "another site": {"origin": "https://example.test"},
    "another port of this machine": {"origin": "http://127.0.0.1:8001"},
    "a sandboxed frame": {"origin": "null"},
    "no origin": {"origin": None},
    "a rebound name": {"host": "example.test:8000", "origin": "http://example.test:8000"},
    "a name that starts as ours": {"host": "localhost.test", "origin": "http://localhost.test"},
    "no host": {"host": None},
}


@pytest.mark.parametrize("headers", STRANGERS.values(), ids=STRANGERS)
def test_only_its_own_page_can_read_or_drive_it(page, jobs, headers):
    assert page.post("Queues", headers).status == 403
    assert page.post("Pause", headers, queue="jobs").status == 403
    assert not jobs.stats().paused


@pytest.mark.parametrize("method", ["OPTIONS", "GET", "HEAD", "PUT"])
def test_only_a_post_is_a_call_and_no_preflight_is_granted(page, method):
    answer = page.request(method, "/console/api/Queues", b"{}")
    assert answer.status == 404
    assert not any(name.startswith("access-control") for name in answer.headers)


@pytest.mark.parametrize("path", ["../app.py", "%2e%2e/app.py", "/etc/passwd", "static/main.js"])
def test_it_serves_its_own_files_and_no_others(page, path):
    assert page.request("GET", "/console/main.js").body == (STATIC / "main.js").read_bytes()
    assert page.request("GET", f"/console/{path}").status == 404


def test_the_policy_allows_nothing_inline_nothing_foreign_and_no_frame(page):
    policy = page.request("GET", "/console/").headers["content-security-policy"]
    directives = dict(each.split(" ", 1) for each in policy.split("; "))
    assert directives.pop("require-trusted-types-for") == "'script'"
    assert directives["default-src"] == directives["frame-ancestors"] == "'none'"
    assert set(directives.values()) == {"'none'", "'self'"}


def test_no_file_names_another_host():
    served = [file for file in STATIC.rglob("*.*") if file.suffix != ".txt"]
    hosts = {host for file in served for host in re.findall(r"\w+://([^/]+)", file.read_text())}
    assert hosts == {"www.w3.org"}  # Its URLs are namespaces, which are never fetched.


def test_the_libraries_are_the_pinned_releases():
    """If this fails, run `make vendor`."""
    for path, text in vendored.copies():
        assert path.read_text() == text


def test_the_page_cannot_make_an_action_of_its_choosing(page):
    assert page.refusal("CreateKey") == ("NotFound", "The console has no such call.")


def test_a_request_past_the_limit_is_refused_unread(page):
    assert page.post("Queues", {"content-length": str(MAX_REQUEST_BYTES + 1)}).status == 413


def test_another_user_of_the_machine_needs_a_ticket_which_is_good_once(open_page, jobs):
    tickets = []
    sessions = Sessions(tickets.append)
    page = open_page(sessions)
    sessions.issue_ticket()

    def status(call, secret):
        return page.post(call, {"x-rowq-console": secret}, queue="jobs").status

    assert [status("SignIn", guess) for guess in ("", "none", "é")] == [401] * 3
    assert [status("Pause", guess) for guess in ("", "none", tickets[0])] == [401] * 3
    assert not jobs.stats().paused

    signed_in = page.post("SignIn", {"x-rowq-console": tickets[0]})
    session = signed_in.json["session"]
    assert "set-cookie" not in signed_in.headers
    assert status("Pause", session) == 200
    assert status("SignIn", tickets[0]) == status("SignIn", session) == 401
    assert status("SignIn", tickets[1]) == 200
