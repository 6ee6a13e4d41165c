"""Each check is shown a service with the fault that it is there to find."""

import json
import re
import signal
import threading
from contextlib import closing
from dataclasses import replace
from unittest import mock

import pytest
from botocore.stub import Stubber

import rowq
from rowq.client.direct import DirectTransport
from rowq.engine import Engine
from rowq.protocol import Failure, Response, Service, error_response
from rowq.store.sqlite import SqliteStore
from rowq_cli.check import context, features, runner
from tests.rig import docs, loopback

CHECKS = {check.name: check for check in runner.PREREQUISITES + runner.OTHERS}
JSON = {"content-type": "application/x-amz-json-1.0"}


def action_of(request):
    return request.headers.get("x-amz-target", "").rpartition(".")[2]


def altering(edit):
    async def fault(request, serve):
        return await serve(replace(request, **edit(request)))

    return fault


def with_headers(**headers):
    return altering(lambda request: {"headers": {**request.headers, **headers}})


def without(member):
    """The service does not know this member, attribute or message attribute."""

    def edit(request):
        members = json.loads(
            request.body, object_hook=lambda each: {k: v for k, v in each.items() if k != member}
        )
        return {"body": json.dumps(members).encode()}

    return altering(edit)


def answering(when, answer):
    async def fault(request, serve):
        chosen = action_of(request) == when if isinstance(when, str) else when(request)
        if not chosen:
            return await serve(request)
        return error_response(request, answer) if isinstance(answer, Failure) else answer

    return fault


def ignoring(action):
    return answering(action, Response(200, JSON, b"{}"))


def rewriting(old, new):
    async def fault(request, serve):
        response = await serve(request)
        response.body = re.sub(old, new, response.body)
        response.headers = {k: v for k, v in response.headers.items() if k.encode() != old}
        return response

    return fault


def gateway(status):
    return Response(status, {"content-type": "application/json"}, b'{"message": "No."}')


BROKEN = Failure("UnsupportedOperation", "Broken.")
DENIED = Failure("AccessDenied", "No.")
ROLE = "/execute-api/"
GRANT = {"PrincipalArn": "arn:aws:iam::123456789012:role/worker", "Scope": {"Send": ["jobs"]}}
FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:api"

# The check, the fault, what the check should say that it saw, and words from its likely cause.
FAULTS = [
    ("signature", with_headers(authorization=""), "missing", "header was dropped"),
    ("signature", with_headers(authorization="Bearer x"), "form", "rewrites Authorization"),
    ("signature", answering("ListQueues", gateway(404)), "404", "endpoint is wrong"),
    ("round-trip", ignoring("DeleteMessage"), "left", "visibility table"),
    ("round-trip", answering("CreateQueue", DENIED), "No.", "admin right on rowq-check-*"),
    ("round-trip", ignoring("SendMessage"), "could not be read", "not rowq"),
    ("long-poll", answering("ReceiveMessage", gateway(504)), "504", "time limit"),
    ("long-poll", without("WaitTimeSeconds"), "ended after", "time limit"),
    ("unsigned", ignoring("ListQueues"), "got 200", "Anyone who can reach it"),
    ("wrong-secret", ignoring("ListQueues"), "was served", "Anyone who can reach it"),
    ("error-header", rewriting(b"x-amzn-query-error", b""), "None", "drops that header"),
    ("error-header", answering("GetQueueUrl", gateway(400)), "400", "replaces error answers"),
    ("queue-url", with_headers(host="localhost"), "localhost", "Host header"),
    ("queue-url", answering(lambda it: it.path != "/", gateway(404)), "404", "Map the domain"),
    (
        "query-protocol",
        altering(lambda it: {"body": it.body.replace(b"%2B", b"+")}),
        "a b=c",
        "form bodies",
    ),
    ("tracing", with_headers(**{"x-amzn-trace-id": "Root=1-a-b"}), "Root=", "X-Amzn-Trace-Id"),
    ("largest-message", answering(lambda it: len(it.body) > 9_999, gateway(413)), "413", "size"),
    (
        "iam-endpoint",
        answering(lambda it: ROLE in it.headers.get("authorization", ""), gateway(403)),
        "403",
        "execute-api:Invoke",
    ),
    (
        "function-url",
        answering(lambda it: ROLE in it.headers.get("authorization", ""), gateway(403)),
        "403",
        "lambda:InvokeFunctionUrl",
    ),
    (
        "impersonation",
        answering("ListGrants", Response(200, JSON, json.dumps({"Grants": [GRANT]}).encode())),
        "Could not connect",
        "IAM's own API",
    ),
    ("issued-key", answering("CreateKey", BROKEN), "Broken", "KeyRootSecret"),
    ("counters", rewriting(rb'(Delayed":")\d+', rb"\g<1>1"), "counted", "Counting function"),
    ("redrive", without("RedrivePolicy"), "dead letter", "broke a rule"),
    ("redrive", rewriting(b"COMPLETED", b"RUNNING"), "had ended", "state machine"),
    ("delay", without("DelaySeconds"), "came after 0 ms", "clocks"),
    ("leases", ignoring("ChangeMessageVisibility"), "did not arrive", "clocks"),
    ("batches", answering("SendMessageBatch", BROKEN), "Broken", "messages table"),
    ("fifo", ignoring("DeleteMessage"), "Received next", "dedup tables"),
    ("deduplication", without("MessageDeduplicationId"), "again", "dedup table"),
    ("large-payload", rewriting(rb'("Url":"[^"]+)', rb"\1x"), "refused to transfer", "bucket"),
    ("direct", altering(lambda _: {}), "does not exist", "other tables"),
    ("concurrency", altering(lambda _: {}), "Could not connect", "Lambda's own API"),
    ("schedules", ignoring("CancelMessage"), "after cancelling", "broke a rule"),
    ("peek", without("Filter"), "matched", "broke a rule"),
    ("peek", answering("PeekMessages", Failure("InvalidAction", "What?")), "What?", "older"),
    ("priority", without("rowq.priority"), "low", "broke a rule"),
    ("fair-queue", without("MessageGroupId"), "Tenants", "broke a rule"),
    ("backoff", without("RetryBackoff"), "AVAILABLE", "broke a rule"),
    ("pause", without("Paused"), "while paused", "broke a rule"),
    ("purge", ignoring("PurgeQueue"), "unwanted", "broke a rule"),
]


@pytest.fixture
def suffer(monkeypatch):
    handle = Service.handle

    def suffer(fault):
        monkeypatch.setattr(
            Service,
            "handle",
            lambda self, request, **_: fault(request, lambda it: handle(self, it)),
        )

    return suffer


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(context, "TIMEOUT_S", 0)
    monkeypatch.setattr(context, "WAIT_S", 0)
    monkeypatch.setattr(features, "EXACT_ROWS", 0)


@pytest.fixture
def deployed(client, rowq_server, nowhere):
    """A trial of a stack whose endpoints are the server, and whose outputs name other tables."""
    store = SqliteStore(None)
    with closing(DirectTransport(Engine(store), on_close=store.close)) as elsewhere:

        def on_stack(direct=False, **options):
            if direct:
                return rowq.Client(elsewhere)
            return rowq.connect(rowq_server.endpoint, **options)

        outputs = {"FunctionUrl": rowq_server.endpoint, "ApiFunctionArn": FUNCTION}
        yield context.CheckContext(
            client, on_stack, lambda: loopback.Session(nowhere), lambda _: outputs
        )


def statuses(report):
    return {each["name"]: each["status"] for each in report["checks"]}


def test_a_sound_local_server_passes_what_applies_and_keeps_only_its_own_queues(run, client):
    client.create_queue("rowq-check-mine").send("kept")
    report = run.json("check")
    others = {each["name"]: each for each in report["checks"] if each["status"] != "passed"}
    assert others.keys() == {
        "long-poll",
        "wrong-secret",
        "issued-key",
        "iam-endpoint",
        "direct",
        "concurrency",
        "function-url",
        "impersonation",
    }
    assert others["direct"]["detail"] == "It needs --stack."
    assert (report["passed"], report["failed"], report["skipped"]) == (len(CHECKS) - 7, 0, 8)
    assert report["latencies_ms"].keys() == {"send", "receive", "delete"}
    assert [(queue.name, queue.counts().available) for queue in client.queues()] == [
        ("rowq-check-mine", 1)
    ]


@pytest.mark.parametrize(("name", "fault", "seen", "cause"), FAULTS, ids=[f[0] for f in FAULTS])
def test_a_check_finds_its_fault_and_names_the_cause(
    deployed, suffer, impatient, name, fault, seen, cause
):
    suffer(fault)
    result = runner.run_check(deployed, CHECKS[name])
    assert result.status == "failed"
    assert seen in result.detail
    assert cause in result.cause


def test_counters_waits_for_a_stream_that_starts_late(deployed, suffer, impatient):
    created = []

    async def starting_late(request, serve):
        """What was written before the mapping started is never counted."""
        if action_of(request) == "CreateQueue":
            created.append(json.loads(request.body)["QueueName"])
        if any(name.encode() + b'"' in request.body for name in created[:5]):
            return await rewriting(rb'(Delayed":")\d+', rb"\g<1>1")(request, serve)
        return await serve(request)

    suffer(starting_late)
    assert runner.run_check(deployed, CHECKS["counters"]).status == "passed"


@pytest.mark.parametrize(
    ("quota", "status", "words"),
    [
        (10, "passed", r"run 10 Lambda .* at most 100 requests a second.* Ask for more"),
        (1_000, "passed", r"run 1,000 Lambda .* at most 10,000 requests a second[^.]*\.$"),
        (None, "skipped", "lambda:GetAccountSettings"),
    ],
)
def test_the_accounts_lambda_quota_is_reported(client, nowhere, quota, status, words):
    lambda_ = loopback.Session(nowhere).client("lambda")
    trial = context.CheckContext(
        client, open_session=lambda: mock.Mock(client=lambda *_, **__: lambda_)
    )
    with Stubber(lambda_) as answers:
        if quota is None:
            answers.add_client_error("get_account_settings", "AccessDeniedException")
        else:
            limits = {"ConcurrentExecutions": quota, "UnreservedConcurrentExecutions": quota}
            answers.add_response("get_account_settings", {"AccountLimit": limits})
        result = runner.run_check(trial, CHECKS["concurrency"])
    assert result.status == status
    assert re.search(words, result.detail)


@pytest.mark.parametrize(
    ("decision", "status"), [("allowed", "failed"), ("implicitDeny", "passed")]
)
def test_a_limited_role_that_may_invoke_the_function_is_found(
    client, suffer, nowhere, decision, status
):
    admin = {"PrincipalArn": "arn:aws:iam::123456789012:role/admin", "Scope": {"Admin": ["*"]}}
    grants = json.dumps({"Grants": [admin, GRANT]}).encode()
    suffer(answering("ListGrants", Response(200, JSON, grants)))
    iam = loopback.Session(nowhere).client("iam")
    trial = context.CheckContext(
        client,
        open_session=lambda: mock.Mock(client=lambda *_, **__: iam),
        read_outputs=lambda _: {"ApiFunctionArn": FUNCTION},
    )
    action = "lambda:InvokeFunction"
    with Stubber(iam) as answers:
        answers.add_response(
            "simulate_principal_policy",
            {"EvaluationResults": [{"EvalActionName": action, "EvalDecision": decision}]},
            {
                "PolicySourceArn": GRANT["PrincipalArn"],
                "ActionNames": [action],
                "ResourceArns": [FUNCTION],
            },
        )
        result = runner.run_check(trial, CHECKS["impersonation"])
    assert (result.status, "role/worker" in result.detail) == (status, status == "failed")


def test_every_check_has_been_seen_to_fail_and_is_documented():
    assert {name for name, *_ in FAULTS} == CHECKS.keys()
    page = docs.text("guides/deploy.md#checking-a-deployment")
    assert [name for name in CHECKS if f"`{name}`" not in page] == []


def test_nothing_is_tried_once_the_signature_has_failed_and_the_status_says_why(run, suffer):
    suffer(with_headers(authorization=""))
    assert statuses(run.json("check pause", status=4)) == {
        "signature": "failed",
        "round-trip": "skipped",
        "pause": "skipped",
        "removal": "passed",
    }


def test_a_failure_is_printed_as_text_with_its_cause_and_the_rest_still_run(run, suffer):
    suffer(answering("PurgeQueue", Failure("UnsupportedOperation", "No\x9b2J.")))
    result = run("check purge pause", status=1)
    assert re.search(r"failed +purge +\d+ ms  No\\x9b2J.\n +Likely cause: rowq", result.stdout)
    assert result.stdout.endswith("4 passed, 1 failed, 0 skipped.\n")
    assert "1 check failed: purge." in result.stderr


def test_an_unknown_check_is_refused_with_the_names_that_there_are(run):
    assert "long-poll" in run.error("check nonsense", status=2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_removes_its_queues(run, client, suffer, number):
    async def interrupting(request, serve):
        response = await serve(request)
        if action_of(request) == "CreateQueue" and b"-pause" in request.body:
            signal.pthread_kill(threading.main_thread().ident, number)
        return response

    suffer(interrupting)
    assert "Nothing is left behind" in run("check pause", status=130).stdout
    assert list(client.queues()) == []


def test_queues_that_could_not_be_removed_are_named_and_expire(run, client, suffer, rowq_server):
    suffer(answering("DeleteQueue", BROKEN))
    removal = run.json("check redrive", status=1)["checks"][-1]
    left = [queue.name for queue in client.queues()]
    assert (removal["status"], len(left)) == ("failed", 3)
    assert all(name in removal["detail"] for name in left)
    rowq_server.advance(context.EXPIRY_S * 1.2)
    assert list(client.queues()) == []
