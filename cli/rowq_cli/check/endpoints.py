"""Checks of the way in: what the gateway lets through, and what it keeps out."""

import json
import secrets
import time
from urllib.parse import urlsplit

import rowq
from rowq.access import is_loopback
from rowq.client.http import HttpTransport
from rowq.engine import MAX_MESSAGE_BYTES, MAX_WAIT_S
from rowq_cli.check.trial import Check, Skipped, Trial, Wrong, bodies, expect, take
from rowq_cli.check.wire import exchange, json_request, query_request, said

AWKWARD = 'a+b=c&d%20 <"é"> 😀'

_OPEN = (
    "Anyone who can reach it may use the queues. Something in front of rowq is signing requests, "
    "or passing them to a local server that has no ROWQ_ADMIN_KEY."
)


def signature(trial: Trial) -> str:
    trial.client.call("ListQueues", QueueNamePrefix=trial.prefix)
    whose = "A key's" if trial.transport.key else "Your AWS identity's"
    return f"{whose} signature got through."


def unsigned(trial: Trial) -> str:
    _require_refusal(trial.transport.url)
    return "A request with no signature is refused."


def _require_refusal(url: str) -> None:
    answer = exchange(json_request(url, "ListQueues", MaxResults=1))
    if answer.status_code not in (401, 403):
        cause = _OPEN if answer.status_code == 200 else None
        raise Wrong(f"An unsigned request to {url} got {answer.status_code}, not 403.", cause)


def wrong_secret(trial: Trial) -> str:
    if (key := trial.transport.key) is None:
        raise Skipped("It needs a key, not --role.")
    with _with_key(trial, f"{key.id}:{secrets.token_hex(20)}") as client:
        try:
            client.call("ListQueues", QueueNamePrefix=trial.prefix)
        except rowq.AccessDenied:
            return "A wrong secret is refused."
    if is_loopback(urlsplit(trial.transport.url).hostname or "") and not trial.is_deployed:
        raise Skipped("A local server without ROWQ_ADMIN_KEY takes any key on loopback.")
    raise Wrong("A request with a wrong secret was served.")


def error_header(trial: Trial) -> str:
    request = json_request(trial.transport.url, "GetQueueUrl", QueueName=f"{trial.prefix}none")
    answer = exchange(request, trial.transport.sign)
    if b"#QueueDoesNotExist" not in answer.content:
        cause = "Something in front of rowq replaces error answers, which SDKs need to read."
        raise Wrong(f"A missing queue got {said(answer)}.", cause)
    wanted = "AWS.SimpleQueueService.NonExistentQueue;Sender"
    expect(answer.headers.get("x-amzn-query-error"), wanted, "x-amzn-query-error")
    return "x-amzn-query-error comes back."


def queue_url(trial: Trial) -> str:
    url = trial.queue("url").url()
    # The service chose this URL, so nothing signed goes there unless it is the endpoint's own.
    expect(urlsplit(url)[:2], urlsplit(trial.transport.url)[:2], "A queue URL's scheme and host")
    answer = exchange(json_request(url, "GetQueueAttributes", QueueUrl=url), trial.transport.sign)
    if answer.status_code != 200:
        raise Wrong(f"A post to {url} got {said(answer)}.")
    return "A queue's URL names this host, and takes a post."


def query_protocol(trial: Trial) -> str:
    queue = trial.queue("query")
    members = {"QueueUrl": queue.name, "MessageBody": AWKWARD}
    answer = exchange(
        query_request(trial.transport.url, "SendMessage", **members), trial.transport.sign
    )
    if b"<SendMessageResponse" not in answer.content:
        raise Wrong(f"A form post got {said(answer)}.")
    expect(bodies(queue), [AWKWARD], "Received")
    return "A form post, as older SDKs make, arrives intact."


def tracing(trial: Trial) -> str:
    queue = trial.queue("tracing")
    request = json_request(trial.transport.url, "SendMessage", QueueUrl=queue.name, MessageBody="x")
    if (answer := exchange(request, trial.transport.sign)).status_code != 200:
        raise Wrong(f"A send got {said(answer)}.")
    expect(take(queue).system_attributes.get("AWSTraceHeader"), None, "AWSTraceHeader")
    return "A message gains no trace header on the way."


def largest_message(trial: Trial) -> str:
    queue, body = trial.queue("largest"), secrets.token_hex(MAX_MESSAGE_BYTES // 2)
    queue.send(body)
    if take(queue).body != body:
        raise Wrong("A message of 1 MiB came back changed.")
    return "1 MiB goes in and comes out."


def long_poll(trial: Trial) -> str:
    if not trial.is_deployed:
        raise Skipped("A local server has no gateway to cut it short.")
    queue, started_s = trial.queue("poll"), time.monotonic()
    # By hand, because the library's retries would hide an attempt that was cut.
    request = json_request(
        trial.transport.url, "ReceiveMessage", QueueUrl=queue.name, WaitTimeSeconds=MAX_WAIT_S
    )
    answer = exchange(request, trial.transport.sign)
    taken_s = time.monotonic() - started_s
    if answer.status_code != 200 or taken_s < MAX_WAIT_S * 0.9:
        raise Wrong(f"A poll of {MAX_WAIT_S} s ended after {taken_s:.1f} s with {said(answer)}.")
    return f"An empty poll is held for {MAX_WAIT_S} s."


def iam_endpoint(trial: Trial) -> str:
    with trial.stack(role=True) as client:
        assert isinstance(client.transport, HttpTransport)
        _require_refusal(client.transport.url)
        queue = trial.queue("role")
        # A policy goes with its queue, where a grant could outlast the run.
        arn = queue.attributes("QueueArn")["QueueArn"]
        allow = {"Effect": "Allow", "Principal": "*", "Action": "sqs:SendMessage"}
        queue.configure(Policy=json.dumps({"Statement": [allow | {"Resource": arn}]}))
        client.queue(queue.name).send("from a role")
    expect(bodies(queue), ["from a role"], "Received")
    return "Your AWS identity gets through, and an unsigned request does not."


def issued_key(trial: Trial) -> str:
    if trial.on_stack is None and trial.transport.key is None:
        raise Skipped("With --role, it needs --stack to find the key endpoint.")
    queue = trial.queue("key")
    try:
        credentials = trial.key(queue)
    except rowq.AccessDenied:
        raise Skipped("Only an admin of * may issue a key.") from None
    except rowq.InvalidRequest as error:
        if error.code == "UnsupportedOperation" and not trial.is_deployed:
            raise Skipped(str(error)) from None
        raise
    with _with_key(trial, credentials) as client:
        client.queue(queue.name).send("from a key")
        try:
            client.queue(queue.name).receive(wait=0)
        except rowq.AccessDenied:
            return "A new key may send, and do no more."
    wrong_secret(trial)  # It skips this check too, if any key will do.
    raise Wrong("A key that may only send could receive.", _OPEN)


def _with_key(trial: Trial, credentials: str) -> rowq.Client:
    if trial.on_stack:
        return trial.on_stack(key=credentials)
    return rowq.connect(trial.transport.url, key=credentials, region=trial.transport.region)


SIGNATURE = Check(
    "signature",
    signature,
    "The endpoint is wrong or out of reach, or the function behind it fails. Read its log.",
)
CHECKS = [
    Check(
        "long-poll",
        long_poll,
        "A proxy, the gateway or the function has a time limit of under 20 s.",
    ),
    Check("unsigned", unsigned, "Something in front of rowq answers in its place."),
    Check("wrong-secret", wrong_secret, _OPEN),
    Check(
        "error-header",
        error_header,
        "The gateway or a proxy drops that header. boto3 and JavaScript still raise the right "
        "exception class, but code that compares the error's code sees QueueDoesNotExist.",
    ),
    Check(
        "queue-url",
        queue_url,
        "A proxy or a custom domain changes the Host header or the path. Map the domain whole. "
        "Ruby's SDK and Java's v1 post to the queue's URL.",
    ),
    Check("query-protocol", query_protocol, "A proxy or a firewall alters or blocks form bodies."),
    Check(
        "tracing",
        tracing,
        "The gateway or a proxy adds an X-Amzn-Trace-Id that rowq takes for the sender's own.",
    ),
    Check(
        "largest-message",
        largest_message,
        "A proxy or a firewall limits a request's size, or the function cannot use the bucket.",
    ),
    Check(
        "iam-endpoint",
        iam_endpoint,
        "Your AWS identity lacks execute-api:Invoke on the stack's IamEndpointArn, or that "
        "endpoint has lost its IAM authorizer.",
    ),
    Check(
        "issued-key",
        issued_key,
        "The function cannot read the stack's KeyRootSecret. If it answers that a token is "
        "missing, the key endpoint drops the Authorization header.",
    ),
]
