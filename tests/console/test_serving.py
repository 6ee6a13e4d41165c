"""The two ways to the console, as processes."""

from urllib.parse import urlsplit

import urllib3

from tests.rig.console import command

KEY = "admin:correct-horse-battery-staple"


def call(origin, name, secret="none"):
    headers = {"origin": origin, "x-rowq-console": secret}
    return urllib3.request("POST", f"{origin}/console/api/{name}", json={}, headers=headers)


def test_the_local_server_has_a_console():
    with command("serve", "--memory", "--port", "0") as printed:
        endpoint = printed()
        assert b"<title>rowq</title>" in urllib3.request("GET", f"{endpoint}/console").data
        assert call(endpoint, "Names").json() == []


def test_a_server_that_requires_keys_is_seen_only_through_a_console_that_has_one():
    with command("serve", "--memory", "--port", "0", ROWQ_ADMIN_KEY=KEY) as printed:
        endpoint = printed()
        for answer in (urllib3.request("GET", f"{endpoint}/console/"), call(endpoint, "Names")):
            assert answer.status == 403
            assert b"rowq console" in answer.data

        with command("console", ROWQ_ENDPOINT_URL=endpoint, ROWQ_KEY=KEY) as printed:
            link = urlsplit(printed())
            assert link.hostname == "127.0.0.1"
            origin = f"http://{link.netloc}"
            assert call(origin, "Names").status == 401
            session = call(origin, "SignIn", link.fragment.removeprefix("ticket=")).json()
            assert call(origin, "Names", session["session"]).json() == []
            about = call(origin, "Service", session["session"]).json()
            assert about["endpoint"] == endpoint
            assert about["connection_options"] == f" --endpoint-url {endpoint}"
