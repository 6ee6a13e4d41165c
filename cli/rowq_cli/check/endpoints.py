"""Checks that the endpoints pass valid requests through unchanged, and reject the rest."""

import json
import secrets
import time
from urllib.parse import urlsplit

import rowq
from rowq.access import is_loopback
from rowq.client.sync.http import HttpTransport
from rowq.engine import MAX_MESSAGE_BYTES, MAX_WAIT_S
from rowq_cli.check.context import (
    CheckContext,
    CheckFailed,
    CheckSkipped,
    check,
    expect,
    receive_bodies,
    receive_one,
)
from rowq_cli.check.raw_requests import describe, json_request, query_request, send_once

SPECIAL_CHARACTERS = 'a+b=c&d%20 <"é"> 😀'

_UNPROTECTED = (
    "Anyone who can reach it may use the queues. Something in front of rowq is signing requests, "
    "or passing them to a local server that has no ROWQ_ADMIN_KEY."
)


@check("The endpoint is wrong or out of reach, or the function behind it fails. Read its log.")
def signature(context: CheckContext) -> str:
    context.client.call("ListQueues", QueueNamePrefix=context.prefix)
    whose = "A key's" if context.transport.key else "Your AWS identity's"
    return f"{whose} signature got through."


@check("A proxy, the gateway or the function has a time limit of under 20 s.")
def long_poll(context: CheckContext) -> str:
    if not context.is_deployed:
        raise CheckSkipped("A local server has no gateway to cut it short.")
    queue, started_s = context.queue("poll"), time.monotonic()
    # The request is raw, because the library's retries would hide an interrupted poll.
    response = context.post("ReceiveMessage", QueueUrl=queue.name, WaitTimeSeconds=MAX_WAIT_S)
    taken_s = time.monotonic() - started_s
    if response.status_code != 200 or taken_s < MAX_WAIT_S * 0.9:
        raise CheckFailed(
            f"A poll of {MAX_WAIT_S} s ended after {taken_s:.1f} s with {describe(response)}."
        )
    return f"An empty poll is held for {MAX_WAIT_S} s."


@check("Something in front of rowq answers in its place.")
def unsigned(context: CheckContext) -> str:
    _require_rejection(context.transport.url)
    return "A request with no signature is refused."


def _require_rejection(url: str) -> None:
    response = send_once(json_request(url, "ListQueues", MaxResults=1))
    if response.status_code not in (401, 403):
        cause = _UNPROTECTED if response.status_code == 200 else None
        raise CheckFailed(
            f"An unsigned request to {url} got {response.status_code}, not 403.", cause
        )


@check(_UNPROTECTED)
def wrong_secret(context: CheckContext) -> str:
    if (key := context.transport.key) is None:
        raise CheckSkipped("It needs a key, not --role.")
    with _with_key(context, f"{key.id}:{secrets.token_hex(20)}") as client:
        try:
            client.call("ListQueues", QueueNamePrefix=context.prefix)
        except rowq.AccessDenied:
            return "A wrong secret is refused."
    if is_loopback(urlsplit(context.transport.url).hostname or "") and not context.is_deployed:
        raise CheckSkipped("A local server without ROWQ_ADMIN_KEY takes any key on loopback.")
    raise CheckFailed("A request with a wrong secret was served.")


@check(
    "The gateway or a proxy drops that header. boto3 and JavaScript still raise the right "
    "exception class, but code that compares the error's code sees QueueDoesNotExist."
)
def error_header(context: CheckContext) -> str:
    response = context.post("GetQueueUrl", QueueName=f"{context.prefix}none")
    if b"#QueueDoesNotExist" not in response.content:
        cause = "Something in front of rowq replaces error answers, which SDKs need to read."
        raise CheckFailed(f"A missing queue got {describe(response)}.", cause)
    wanted = "AWS.SimpleQueueService.NonExistentQueue;Sender"
    expect(response.headers.get("x-amzn-query-error"), wanted, "x-amzn-query-error")
    return "x-amzn-query-error comes back."


@check(
    "A proxy or a custom domain changes the Host header or the path. Map the domain whole. "
    "Ruby's SDK and Java's v1 post to the queue's URL."
)
def queue_url(context: CheckContext) -> str:
    url = context.queue("url").url()
    # The URL comes from the service, so a signed request goes there only if the host matches.
    expect(urlsplit(url)[:2], urlsplit(context.transport.url)[:2], "A queue URL's scheme and host")
    response = context.post("GetQueueAttributes", url, QueueUrl=url)
    if response.status_code != 200:
        raise CheckFailed(f"A post to {url} got {describe(response)}.")
    return "A queue's URL names this host, and takes a post."


@check("A proxy or a firewall alters or blocks form bodies.")
def query_protocol(context: CheckContext) -> str:
    queue = context.queue("query")
    members = {"QueueUrl": queue.name, "MessageBody": SPECIAL_CHARACTERS}
    response = send_once(
        query_request(context.transport.url, "SendMessage", **members), context.transport.sign
    )
    if b"<SendMessageResponse" not in response.content:
        raise CheckFailed(f"A form post got {describe(response)}.")
    expect(receive_bodies(queue), [SPECIAL_CHARACTERS], "Received")
    return "A form post, as older SDKs make, arrives intact."


@check("The gateway or a proxy adds an X-Amzn-Trace-Id that rowq takes for the sender's own.")
def tracing(context: CheckContext) -> str:
    queue = context.queue("tracing")
    response = context.post("SendMessage", QueueUrl=queue.name, MessageBody="x")
    if response.status_code != 200:
        raise CheckFailed(f"A send got {describe(response)}.")
    expect(receive_one(queue).system_attributes.get("AWSTraceHeader"), None, "AWSTraceHeader")
    return "A message gains no trace header on the way."


@check("A proxy or a firewall limits a request's size, or the function cannot use the bucket.")
def largest_message(context: CheckContext) -> str:
    queue, body = context.queue("largest"), secrets.token_hex(MAX_MESSAGE_BYTES // 2)
    queue.send(body)
    if receive_one(queue).body != body:
        raise CheckFailed("A message of 1 MiB came back changed.")
    return "1 MiB goes in and comes out."


@check(
    "Your AWS identity lacks execute-api:Invoke on the stack's IamEndpointArn, or that "
    "endpoint has lost its IAM authorizer."
)
def iam_endpoint(context: CheckContext) -> str:
    return _try_as_role(context, context.stack(role=True), "role")


@check(
    "Your AWS identity lacks lambda:InvokeFunctionUrl or lambda:InvokeFunction on the stack's "
    "ApiFunctionArn, or the URL's auth type is no longer AWS_IAM."
)
def function_url(context: CheckContext) -> str:
    client = rowq.connect(context.output("FunctionUrl"), role=True, session=context.aws())
    return _try_as_role(context, client, "function-url")


def _try_as_role(context: CheckContext, client: rowq.Client, queue_name: str) -> str:
    with client:
        assert isinstance(client.transport, HttpTransport)
        _require_rejection(client.transport.url)
        queue = context.queue(queue_name)
        # A policy is deleted with its queue, whereas a grant could be left behind.
        arn = queue.attributes("QueueArn")["QueueArn"]
        allow = {"Effect": "Allow", "Principal": "*", "Action": "sqs:SendMessage"}
        queue.configure(Policy=json.dumps({"Statement": [allow | {"Resource": arn}]}))
        client.queue(queue.name).send("from a role")
    expect(receive_bodies(queue), ["from a role"], "Received")
    return "Your AWS identity gets through, and an unsigned request does not."


@check(
    "The function cannot read the stack's KeyRootSecret. If it answers that a token is "
    "missing, the key endpoint drops the Authorization header."
)
def issued_key(context: CheckContext) -> str:
    if context.on_stack is None and context.transport.key is None:
        raise CheckSkipped("With --role, it needs --stack to find the key endpoint.")
    queue = context.queue("key")
    try:
        credentials = context.key(queue)
    except rowq.AccessDenied:
        raise CheckSkipped("Only an admin of * may issue a key.") from None
    except rowq.InvalidRequest as error:
        if error.code == "UnsupportedOperation" and not context.is_deployed:
            raise CheckSkipped(str(error)) from None
        raise
    with _with_key(context, credentials) as client:
        client.queue(queue.name).send("from a key")
        try:
            client.queue(queue.name).receive(wait=0)
        except rowq.AccessDenied:
            return "A new key may send, and do no more."
    wrong_secret.run(context)  # This raises CheckSkipped if the server accepts any key.
    raise CheckFailed("A key that may only send could receive.", _UNPROTECTED)


def _with_key(context: CheckContext, credentials: str) -> rowq.Client:
    if context.on_stack:
        return context.on_stack(key=credentials)
    return rowq.connect(context.transport.url, key=credentials, region=context.transport.region)
