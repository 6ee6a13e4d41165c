"""Spans, with OpenTelemetry's SDK and an exporter that keeps them in memory."""

import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from opentelemetry import trace
from opentelemetry.propagators.aws import AwsXRayPropagator
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanContext, SpanKind, StatusCode, TraceFlags, TraceState

import rowq
from rowq.engine import MAX_MESSAGE_BYTES
from tests.rig import docs

ROOT = "Root=1-5759e988-bd862e3fe1be46a994272793"
PARENT = "Parent=53995c3f42cd8ad8"


@pytest.fixture
def otel(monkeypatch):
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # The public function sets the provider for the life of the process.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return SimpleNamespace(
        span=provider.get_tracer("test").start_as_current_span,
        named=lambda name: [each for each in exporter.get_finished_spans() if each.name == name],
    )


def ids(context):
    return context.trace_id, context.span_id


def follows(process, send):
    linked = [ids(link.context) for link in process.links]
    return linked == [ids(process.parent)] == [ids(send.context)]


def send_with_header(queue, header):
    system = {"AWSTraceHeader": {"DataType": "String", "StringValue": header}}
    queue.call("SendMessage", MessageBody="job", MessageSystemAttributes=system)


def test_each_copy_of_a_publish_follows_its_span(client, queue, otel):
    (topic := client.create_topic("events")).subscribe(queue, raw=False)
    topic.publish("one")
    topic.publish_many(["two"])
    for message in queue.receive(10):
        with rowq.process_span(message):
            pass
    pairs = zip(otel.named("process jobs"), otel.named("send events"), strict=True)
    assert [follows(*pair) for pair in pairs] == [True, True]


def fail(_):
    raise KeyError("BR")


def test_one_trace_runs_from_the_sender_through_the_handler(otel, queue):
    attributes = {f"a{n}": "x" for n in range(10)}
    with otel.span("request") as request:
        sent = queue.send("job", attributes=attributes)
    seen = []

    def handle(message):
        with otel.span("query"):
            seen.append(message.attributes)

    rowq.Worker(handle, queue).drain()
    [send], [process], [query] = map(otel.named, ["send jobs", "process jobs", "query"])
    assert seen == [attributes]
    assert (send.parent, query.parent) == (request.get_span_context(), process.context)
    assert follows(process, send)
    for span, operation, kind in [
        (send, "send", SpanKind.PRODUCER),
        (process, "process", SpanKind.CONSUMER),
    ]:
        assert (span.kind, span.status.status_code) == (kind, StatusCode.UNSET)
        assert dict(span.attributes) == {
            "messaging.system": "rowq",
            "messaging.operation.name": operation,
            "messaging.operation.type": operation,
            "messaging.destination.name": "jobs",
            "messaging.message.id": sent.id,
        }


def test_a_send_names_its_server_and_a_payload_is_traced_too(otel, rowq_client, rowq_server):
    queue = rowq_client.create_queue("jobs")
    queue.send_payload(b"large")
    rowq.Worker(id, queue).drain()
    [send], [process] = otel.named("send jobs"), otel.named("process jobs")
    assert follows(process, send)
    assert (
        send.attributes["server.address"],
        send.attributes["server.port"],
    ) == rowq_server.address


def test_the_context_takes_no_room_from_the_body(otel, queue):
    queue.send("x" * MAX_MESSAGE_BYTES)
    assert queue.send_many(["x" * (MAX_MESSAGE_BYTES // 2)] * 2) == 2
    assert [bool(each.system_attributes["AWSTraceHeader"]) for each in queue.peek()] == [True] * 3


def test_each_batch_has_a_span_which_its_messages_follow(otel, queue):
    with pytest.raises(rowq.BatchError):
        queue.send_many([*["job"] * 12, "\0"])
    rowq.Worker(id, queue).drain()
    sends, processes = otel.named("send jobs"), otel.named("process jobs")
    assert [each.attributes["messaging.batch.message_count"] for each in sends] == [10, 3]
    assert [sum(follows(each, send) for each in processes) for send in sends] == [10, 2]
    assert [each.attributes.get("error.type") for each in sends] == [None, "InvalidMessageContents"]


@pytest.mark.parametrize("suffix", ["", ".fifo"])
def test_the_context_survives_dead_lettering_and_a_redrive(otel, client, suffix):
    dead = client.create_queue(f"dead{suffix}")
    policy = {"deadLetterTargetArn": dead.attributes()["QueueArn"], "maxReceiveCount": 1}
    jobs = client.create_queue(f"jobs{suffix}", RedrivePolicy=policy)
    jobs.send("job", **({"group_id": "g", "deduplication_id": "1"} if suffix else {}))
    rowq.Worker(fail, jobs, retry_delay=0).drain()
    [letter] = dead.receive()
    with rowq.process_span(letter):
        letter.release()
    assert dead.redrive().wait().moved == 1
    rowq.Worker(id, jobs).drain()
    [send], [failed, done] = otel.named(f"send {jobs.name}"), otel.named(f"process {jobs.name}")
    assert all(follows(each, send) for each in (failed, *otel.named(f"process {dead.name}"), done))
    assert (failed.status.status_code, done.status.status_code) == (
        StatusCode.ERROR,
        StatusCode.UNSET,
    )
    assert failed.attributes["error.type"] == "KeyError"
    assert [event.name for event in failed.events] == ["exception"]


@pytest.mark.parametrize("transport", ["direct"], indirect=True)
def test_a_transaction_has_a_span_for_each_queue(otel, client, queue):
    mail = client.create_queue("mail")
    with otel.span("request") as request, client.transaction() as transaction:
        for each in (queue, mail, queue):
            transaction.send(each, "job")
    rowq.Worker(id, [queue, mail]).drain()
    [to_jobs], [to_mail] = otel.named("send jobs"), otel.named("send mail")
    assert to_jobs.parent == to_mail.parent == request.get_span_context()
    assert to_jobs.attributes["messaging.batch.message_count"] == 2
    assert to_mail.attributes["messaging.message.id"] == transaction.sent[1].id
    assert [follows(each, to_jobs) for each in otel.named("process jobs")] == [True, True]
    assert [follows(each, to_mail) for each in otel.named("process mail")] == [True]


def test_a_failed_send_is_an_error_and_a_deferral_is_not(otel, client, queue):
    with pytest.raises(rowq.QueueNotFound):
        client.queue("missing").send("job")
    assert otel.named("send missing")[0].attributes["error.type"] == "QueueNotFound"

    def defer(_):
        raise rowq.Defer(60)

    queue.send("job")
    rowq.Worker(defer, queue).drain()
    [process] = otel.named("process jobs")
    assert process.status.status_code == StatusCode.UNSET
    assert process.attributes["messaging.rowq.deferred"] is True


@pytest.mark.parametrize("sampled", [True, False])
def test_the_senders_sampling_and_state_arrive_and_x_ray_can_read_them(otel, queue, sampled):
    state = TraceState([("vendor", "a:b;c"), ("other", "1")])
    remote = SpanContext(7, 9, True, TraceFlags(sampled), state)
    with trace.use_span(trace.NonRecordingSpan(remote)):
        queue.send("job")
    [message] = queue.receive()
    with rowq.process_span(message):
        here = trace.get_current_span().get_span_context()
    assert (here.trace_id, here.trace_flags.sampled, here.trace_state) == (7, sampled, state)
    carrier = {"X-Amzn-Trace-Id": message.system_attributes["AWSTraceHeader"]}
    theirs = trace.get_current_span(AwsXRayPropagator().extract(carrier)).get_span_context()
    assert (theirs.trace_id, theirs.trace_flags.sampled) == (7, sampled)


@pytest.mark.parametrize(
    ("header", "linked", "child"),
    [
        (f"{ROOT};{PARENT};Sampled=1", True, True),
        (f"{ROOT};{PARENT};Sampled=1;Flags=zz;State=%ff==,", True, True),
        (f"{ROOT};{PARENT};Sampled=0;Lineage=1:a:0", True, False),
        (ROOT, False, False),
        (f"{ROOT};Parent={'0' * 16};Sampled=1", False, False),
        (f"{ROOT};Parent=-{'1' * 15};Sampled=1", False, False),
        ("=;;=😀", False, False),
    ],
)
def test_a_message_is_processed_whatever_its_header(otel, queue, header, linked, child):
    send_with_header(queue, header)
    assert next(queue.peek()).system_attributes["AWSTraceHeader"] == header
    rowq.Worker(id, queue).drain()
    [process] = otel.named("process jobs")
    assert (bool(process.links), bool(process.parent)) == (linked, child)
    assert queue.counts() == (0, 0, 0)


@pytest.mark.parametrize("attributes", [{"AWSTraceHeader": f"{ROOT};{PARENT};Sampled=1"}, {}])
def test_a_push_consumers_record_is_processed_within_the_invocation(otel, attributes):
    record = {"eventSourceARN": "arn:aws:sqs:r:1:jobs", "messageId": "m", "attributes": attributes}
    with otel.span("invocation") as invocation, rowq.process_span(record):
        pass
    [process] = otel.named("process jobs")
    assert (process.parent, len(process.links)) == (invocation.get_span_context(), len(attributes))


def test_a_broken_sampler_fails_neither_a_send_nor_a_handler(queue, caplog, monkeypatch):
    broken = Mock(**{"should_sample.side_effect": ZeroDivisionError})
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", TracerProvider(broken, shutdown_on_exit=False))
    queue.send("job")
    rowq.Worker(id, queue).drain()
    assert queue.counts() == (0, 0, 0)
    assert caplog.messages == ["Cannot record a span"] * 2


def test_without_a_provider_a_message_carries_nothing(queue):
    queue.send("job")
    assert "AWSTraceHeader" not in queue.receive()[0].system_attributes


def test_a_program_that_does_not_trace_imports_none_of_it(queue):
    program = """
import sys, rowq
queue = rowq.connect().queue("jobs")
queue.send("job")
rowq.Worker(lambda message: print(message.body), queue).drain()
print([name for name in sys.modules if name.startswith("opentelemetry")])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "job\n[]\n"


def test_the_guide_runs(rowq_server):
    """It runs in its own process, because a tracer provider can be set only once."""
    program = "from tests.rig import docs; docs.run(*docs.snippets('guides/tracing.md'))"
    subprocess.run([sys.executable, "-c", program], cwd=docs.DOCS.parent, check=True)
