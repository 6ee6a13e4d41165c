import json

import pytest
from click.testing import CliRunner

from rowq.access import cache
from rowq.access.aws_secrets import REFRESH_MS
from rowq.access.cache import CACHE_MS
from rowq.client.admin_key import PROPAGATION_S, AdminKeyRotation
from rowq.client.errors import Refused
from rowq.store import Table
from rowq_cli.main import main
from tests.access.site import role_arn, session_arn
from tests.handlers.events import ACCOUNT, IAM_API_ID, KEY


def test_a_secret_is_in_neither_the_tables_nor_a_list(site, secret):
    key = site.key(Send=["orders"])
    stored = repr(site.run(site.engine.store.read(Table.QUEUES, "#keys", limit=10)))
    for text in (stored, json.dumps(site.must("ListKeys"))):
        assert key["id"] in text
        assert key["secret"] not in text
        assert secret.root not in text


def test_the_tables_without_their_root_secret_yield_no_working_key(site, secret, clock):
    key = site.key(Send=["orders"])
    secret.root = 64 * "x"
    clock.advance(REFRESH_MS)
    assert not site.can_send(key)


def test_a_root_secret_that_could_be_guessed_issues_nothing(site, secret):
    secret.root = "short"
    answer = site.call("CreateKey", Name="a", Scope={"Send": ["*"]})
    assert answer.error == "ServiceUnavailable"


def test_one_keys_secret_does_not_open_another(site):
    weak, strong = site.key(Send=["emails"]), site.key(Admin=["*"])
    assert not site.can_send({"id": strong["id"], "secret": weak["secret"]})


def test_a_revocation_holds_at_once_where_it_was_made_and_soon_elsewhere(site, clock):
    key = site.key(Send=["orders"])
    assert site.can_send(key)
    assert site.can_send(key, at="keyed")
    site.must("RevokeKey", KeyId=key["id"])
    assert not site.can_send(key)
    clock.advance(CACHE_MS)
    assert not site.can_send(key, at="keyed")
    assert site.call("RevokeKey", KeyId=key["id"]).error == "ResourceNotFound"


def test_a_warm_request_and_a_made_up_key_read_nothing(site, secret):
    key, revoked = site.key(Send=["orders"]), site.key(Send=["orders"])
    site.must("RevokeKey", KeyId=revoked["id"])
    known = [KEY, key, revoked, site.role("worker", Send=["orders"]), session_arn("stranger")]
    made_up = [key | {"id": f"RQ{letter * 24}"} for letter in "ABC"] + [key | {"id": "other"}]
    for caller in known:
        site.call("GetQueueUrl", by=caller, QueueName="orders")
    before = site.store.reads, secret.reads
    for caller in known + made_up:
        site.call("GetQueueUrl", by=caller, QueueName="orders")
    assert (site.store.reads, secret.reads) == before


def test_only_so_many_callers_are_remembered(request, monkeypatch):
    monkeypatch.setattr(cache, "CACHED_CALLERS", 3)
    site = request.getfixturevalue("site")
    for name in "abcd":
        site.call("ListQueues", by=session_arn(name))
    reads = site.store.reads
    site.call("ListQueues", by=session_arn("a"))
    assert site.store.reads == reads + 1


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("", {"Send": ["a"]}),
        ("\x1b[2J", {"Send": ["a"]}),
        ("a", {}),
        ("a", {"Sned": ["a"]}),
        ("a", {"Send": [""]}),
        ("a", {"Send": ["*-dlq"]}),
        ("a", {"Send": [f"q{n}" for n in range(201)]}),
    ],
)
def test_a_key_needs_a_plain_name_and_a_scope_that_means_something(site, name, scope):
    assert site.call("CreateKey", Name=name, Scope=scope).error == "InvalidParameterValue"
    assert site.must("ListKeys") == {}


def test_a_grant_matches_its_roles_sessions_and_nothing_else(site):
    site.must("AddGrant", PrincipalArn=role_arn("team/Worker"), Scope={"Send": ["orders"]})
    assert site.can_send(session_arn("Worker", "one"))
    assert site.can_send(session_arn("worker", "me@example.com"))
    for other in (
        session_arn("Worker2"),
        session_arn("team", "Worker"),
        session_arn("Worker", account=12 * "9"),
        f"arn:aws:iam::{ACCOUNT}:user/Worker",
        f"arn:aws:iam::{ACCOUNT}:root",
        f"arn:aws:sts::{ACCOUNT}:federated-user/Worker",
    ):
        assert not site.can_send(other)


@pytest.mark.parametrize(
    "arn", ["worker", role_arn("*"), session_arn("worker"), f"arn:aws:iam::{ACCOUNT}:root"]
)
def test_only_a_role_or_a_user_can_be_granted(site, arn):
    answer = site.call("AddGrant", PrincipalArn=arn, Scope={"Send": ["a"]})
    assert answer.error == "InvalidParameterValue"


def test_revoking_what_was_not_granted_does_not_seem_to_work(site):
    worker = site.role("worker", Send=["orders*"])
    answer = site.call("RevokeGrant", PrincipalArn=role_arn("worker"), Scope={"Send": ["orders"]})
    assert (answer.error, "orders*" in answer.message) == ("ResourceNotFound", True)
    assert site.can_send(worker)


def test_nothing_that_a_caller_writes_makes_the_key_endpoint_take_it_for_a_role(site):
    operator = site.role("operator", Admin=["*"])

    def claim(event):
        host = f"{IAM_API_ID}.execute-api.us-east-1.amazonaws.com"
        event["headers"] |= {"host": host, "x-amzn-apigateway-api-id": IAM_API_ID}
        event["requestContext"]["domainName"] = host

    assert not site.can_send(operator, at="keys", alter=claim)


def test_the_function_url_serves_roles_by_their_grants_and_takes_no_key(site):
    def through_function_url(event):
        event["requestContext"]["apiId"] = 32 * "u"

    assert site.can_send(site.role("worker", Send=["orders"]), alter=through_function_url)
    assert not site.can_send(role_arn("stranger"), alter=through_function_url)
    assert site.call("ListQueues", alter=through_function_url).error == "AccessDenied"


def test_a_roles_session_becomes_the_sender_id(site):
    site.can_send(site.role("worker", Send=["orders"]))
    received = site.must("ReceiveMessage", QueueUrl="orders", AttributeNames=["SenderId"])
    assert received["Messages"][0]["Attributes"] == {"SenderId": "AROAEXAMPLE:task-1"}


@pytest.fixture
def rotation(session, secret, monkeypatch):
    monkeypatch.setattr("boto3.Session", lambda **_: session)
    outputs = {"AdminKeySecret": secret.name}
    monkeypatch.setattr("rowq.client.stacks.stack_outputs", lambda *_: outputs)
    return AdminKeyRotation("rowq")


def test_no_call_is_refused_while_the_admin_key_is_rotated(site, secret, clock, rotation):
    issued = site.key(Send=["orders"])

    def published():
        return json.loads(secret.text)

    def wait(seconds):
        for _ in range(seconds):
            assert all(map(site.can_send, (KEY, published(), issued)))
            clock.advance(1000)

    new_id = rotation.begin(wait)
    assert published()["id"] == new_id != KEY["id"]
    wait(PROPAGATION_S)
    with pytest.raises(Refused, match="under way"):
        rotation.begin(wait)

    assert rotation.finish() == KEY["id"]
    clock.advance(REFRESH_MS)
    assert list(map(site.can_send, (KEY, published(), issued))) == [False, True, True]


def test_a_rotation_that_was_interrupted_or_overtaken_loses_no_key(secret, rotation):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rotation.begin(interrupt)
    rotation.finish()
    assert json.loads(secret.text) == KEY

    theirs = json.dumps({"id": "THEIRS", "secret": "theirs"})
    with pytest.raises(Refused, match="Someone else"):
        rotation.begin(lambda _: setattr(secret, "text", theirs))
    assert secret.text == theirs


def test_the_command_rotates_in_two_steps_and_prints_no_secret(secret, rotation, monkeypatch):
    monkeypatch.setattr("rowq.client.admin_key.PROPAGATION_S", 0)

    def run(*options):
        return CliRunner().invoke(main, ["keys", "rotate-admin", "--stack", "rowq", *options])

    begun, finished, again = run(), run("--finish"), run("--finish")
    assert (begun.exit_code, finished.exit_code, again.exit_code) == (0, 0, 1)
    new = json.loads(secret.text)
    assert new["id"] in begun.stdout
    assert new["secret"] not in begun.output + finished.output
    assert "No rotation is under way" in again.stderr
