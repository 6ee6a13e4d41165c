"""Every request of every direct operation, judged by the policy that the CDK synthesises."""

import json
import os
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest

import rowq
from rowq.engine.operations import receive_cleanup
from rowq.engine.timeline import counts
from rowq.engine.timeline.rows import due_ms_of
from rowq.store import Key, Table
from tests.rig import direct, docs, loopback
from tests.rig.cdk import QUIET
from tests.stack.iam import Role, allows, table_arn
from tests.stack.templates import listed

KINDS = {"standard": "", "fifo": ".fifo"}
USES = {"send": ["send"], "consume": ["consume"], "both": ["send", "consume"]}
BIG = "x" * 20_000
BODIES = ["small", "x" * 2_000, BIG]
# These reach one partition, which is written only when a queue needs cleaning up.
CLEANUP = {("dynamodb:PutItem", "queues"), ("dynamodb:UpdateItem", "queues")}


@pytest.fixture(scope="module")
def cdk():
    with mock.patch.dict(os.environ, QUIET):
        import aws_cdk
        import aws_cdk.assertions
        import aws_cdk.aws_iam
        import aws_cdk.aws_lambda
    return aws_cdk


@pytest.fixture(scope="module")
def site(ministack):
    with direct.site(ministack) as site:
        yield site


@pytest.fixture(scope="module")
def policies(cdk, site):
    """By role, the statements, with the site's tables and bucket in them."""
    from rowq_cdk import DeadLetterQueue, Queue, Service, Topic

    stack = cdk.Stack(cdk.App(), "app", env={"account": "000000000000", "region": "us-east-1"})
    service = Service.from_deployment(stack, "Service", "rowq")
    for kind, suffix in KINDS.items():
        dead = Queue(stack, f"dead{kind}", service=service, queue_name=f"orders-dlq{suffix}")
        redrive = DeadLetterQueue(queue=dead, max_receive_count=2)
        orders = Queue(
            stack, kind, service=service, queue_name=f"orders{suffix}", dead_letter_queue=redrive
        )
        for use, wishes in USES.items():
            role = cdk.aws_iam.Role.from_role_name(stack, f"{use}{kind}", f"{use}{suffix}")
            orders.grant_direct_access(role, **dict.fromkeys(wishes, True))
        topic = Topic(stack, f"topic{kind}", service=service, topic_name=f"events{suffix}")
        publisher = cdk.aws_iam.Role.from_role_name(stack, f"publish{kind}", f"publish{suffix}")
        topic.grant_direct_access(publisher)
        topic.add_subscription(
            Queue(stack, f"copies{kind}", service=service, queue_name=f"copies{suffix}")
        )
        for name in ("idle", "hot", "left", "unlisted"):
            other = Queue.from_queue_name(stack, name + kind, service=service, queue_name=name)
            other.grant_direct_access(role, send=True, consume=True)

    debounced = Queue(
        stack, "Debounced", service=service, queue_name="debounced", deduplication_mode="replace"
    )
    debounced.grant_direct_access(
        cdk.aws_iam.Role.from_role_name(stack, "Replacer", "replacer"), send=True
    )

    exports = {f"{kind.title()}Table": name for kind, name in site.resources.tables.items()}
    exports["Bucket"] = site.resources.bucket

    def resolve(node):
        match node:
            case {"Fn::Join": [separator, parts]}:
                return separator.join(parts)
            case {"Fn::ImportValue": name}:
                return exports.get(name.rpartition(":")[2], "")
            case {"Ref": "AWS::Partition"}:
                return "aws"
        return node

    text = json.dumps(cdk.assertions.Template.from_stack(stack).to_json())
    by_role = {}
    for each in json.loads(text, object_hook=resolve)["Resources"].values():
        if each["Type"] in ("AWS::IAM::Policy", "AWS::IAM::ManagedPolicy"):
            [role], document = each["Properties"]["Roles"], each["Properties"]["PolicyDocument"]
            by_role.setdefault(role, []).extend(document["Statement"])
    return by_role


@pytest.fixture
def assume(site, policies):
    with ExitStack() as clients:

        def assume(name):
            role = Role(site, policies[name])
            clients.enter_context(role.client)
            return role

        yield assume


@pytest.fixture(scope="module", params=KINDS.values(), ids=KINDS)
def suffix(request, site):
    suffix = request.param
    dead = site.client.create_queue(f"orders-dlq{suffix}").attributes("QueueArn")["QueueArn"]
    site.client.create_queue(f"orders2{suffix}")
    site.client.create_queue(
        f"orders{suffix}",
        RedrivePolicy={"deadLetterTargetArn": dead, "maxReceiveCount": 2},
        DeduplicationWindowSeconds=300,
    )
    return suffix


@pytest.fixture
def orders(site, suffix):
    """The queue, empty, as its owner has it."""
    site.clock.advance(61_000)
    for name in ("orders-dlq", "orders"):
        queue = site.client.queue(name + suffix)
        queue.purge()
    return queue


def send(queue, body, name, group=None):
    ids = {"group_id": group or name} if queue.is_fifo else {}
    return queue.send(body, deduplication_id=name, **ids)


@contextmanager
def limited_groups(site, queue):
    """The queue, empty, with a rate for each group and another for the group g."""
    site.clock.advance(61_000)
    queue.purge()
    queue.configure(GroupRateLimit={"limit": 5, "periodSeconds": 60}, MaxInFlight=5)
    queue.configure(RateLimit={"limit": 100, "periodSeconds": 1})
    queue.set_group_limits("g", rate_limit={"limit": 1, "periodSeconds": 60})
    site.clock.advance(61_000)
    queue.purge()  # The group's next head has to read its override.
    site.clock.advance(1_000)
    yield
    queue.set_group_limits("g", reset=True)
    queue.configure(GroupRateLimit=None, MaxInFlight=None, RateLimit=None)


def test_a_sender_has_what_every_kind_of_send_needs(site, assume, orders, suffix):
    role = assume(f"send{suffix}")
    queue, ids = role.client.queue(orders.name), {"group_id": "g"} if suffix else {}
    sent = [send(queue, body, str(n), "g") for n, body in enumerate(BODIES)]
    assert send(queue, "a repeat", "0", "g").id == sent[0].id
    for _ in range(2):  # The duplicate checks that its payload has not been erased.
        queue.send_payload(b"large", deduplication_id="payload", **ids)
    queue.send_many(rowq.Outgoing("many", deduplication_id=f"m{n}", **ids) for n in range(2))
    with role.client.transaction() as transaction:
        transaction.send(queue, BIG, deduplication_id="t", **ids)
    assert orders.counts().available == 7
    site.clock.advance(20 * 86_400_000)  # so that a group's pointer is renewed
    send(queue, "late", "late", "g")
    with limited_groups(site, orders):
        for delay in (None if suffix else 60, None):  # The second moves the group's pointer.
            queue.send("limited", group_id="g", deduplication_id=str(delay), delay=delay)
    assert (role.denied, role.unused() - CLEANUP) == ([], set())
    for read in (queue.receive, queue.peek_page, queue.counts):
        with pytest.raises(rowq.AccessDenied):
            read()


def test_a_sender_can_replace_a_message_but_not_receive_one(site, assume):
    owned, role = (
        site.client.create_queue("debounced", DeduplicationMode="replace"),
        assume("replacer"),
    )
    queue = role.client.queue(owned.name)
    first, second = (queue.send(body, deduplication_id="one") for body in (BIG, "second"))
    assert (second.replaced, second.duplicate) == (first.id, False)
    owned.receive()[0].delete()
    assert (queue.send("third", deduplication_id="one").replaced, role.denied) == (None, [])
    with pytest.raises(rowq.AccessDenied):
        queue.receive()


def test_a_consumer_has_what_receiving_parking_and_dead_letters_need(
    site, assume, orders, suffix, monkeypatch
):
    for limit in ("MAX_LEASED_IN_PLACE", "FREE_ROWS"):
        monkeypatch.setattr(receive_cleanup, limit, 1)
    for limit in ("EXACT_ROWS", "LEAST_ROWS_A_LANE"):
        monkeypatch.setattr(counts, limit, 2)
    role = assume(f"consume{suffix}")
    queue = role.client.queue(orders.name)
    doomed = send(orders, "cancelled", "cancelled")
    assert queue.get(doomed.id).body == next(queue.peek()).body == "cancelled"
    queue.cancel(doomed.id)
    for n, body in enumerate(BODIES * 2):
        send(orders, body, str(n))
    queue.counts()

    held = [message for _ in range(6) for message in queue.receive(lease=600)]
    rows = site.session.client("dynamodb").scan(TableName=site.resources.tables[Table.VISIBILITY])
    assert max(due_ms(row) for row in rows["Items"]) > site.clock.now_ms(), "none was parked"
    held[5].extend(700)
    held[5].delete()
    queue.delete_many([held[4]])
    with role.client.transaction() as transaction:
        transaction.acknowledge(held[3])
    queue.release_many(held[:3])
    for _ in range(2):  # A FIFO queue answers the repeat with the same messages.
        queue.call("ReceiveMessage", MaxNumberOfMessages=3, ReceiveRequestAttemptId="attempt")
    site.clock.advance(60_000)
    assert queue.receive() == []
    dead = site.client.queue(f"orders-dlq{suffix}").receive(10)
    assert sorted(message.body for message in dead) == BODIES

    orders.send_payload(b"large", deduplication_id="p", group_id="g" if suffix else None)
    (large,) = queue.receive()
    with large.open() as payload:
        assert payload.read() == b"large"
    queue.call("ReleaseMessage", ReceiptHandle=large.receipt_handle, Error="first")
    handle = queue.receive()[0].receipt_handle
    queue.call("ReleaseMessage", ReceiptHandle=handle, Outcome="REJECT", Error="second")
    failures = site.client.queue(f"orders-dlq{suffix}").get(large.id).failures
    assert [each.error for each in failures] == ["first", "second"]
    if not suffix:
        drain_a_flood(site, orders, queue)
    with limited_groups(site, orders):
        sent = [orders.send(name, group_id="g", deduplication_id=f"g{name}") for name in "abc"]
        (first,) = queue.receive(10)
        first.extend(100)
        first.delete()
        queue.cancel(sent[1].id)
        assert [(each.id, each.available) for each in queue.groups()] == [("g", 1)]
    assert role.denied == []
    # Only a group that moves to a newly opened lane checks the record.
    unused = role.unused() - CLEANUP
    assert unused == ({("dynamodb:ConditionCheckItem", "queues")} if suffix else set())
    with pytest.raises(rowq.AccessDenied):
        role.client.queue(f"orders-dlq{suffix}").receive()


def drain_a_flood(site, orders, queue):
    """The consumer is the one to record that the flood's lanes are free again."""
    for _ in range(8):
        orders.send_many([rowq.Outgoing("flood", group_id="noisy")] * 10)
        site.clock.advance(1_000)
    while messages := queue.receive(10):
        queue.delete_many(messages)
    site.clock.advance(61_000)
    assert queue.receive() == []


def due_ms(row):
    return due_ms_of(Key(Table.VISIBILITY, row["p"]["S"], row["s"]["S"]))


def test_no_setting_can_be_changed(assume, orders, suffix):
    client = assume(f"both{suffix}").client
    queue = client.queue(orders.name)
    for change in (
        queue.pause,
        queue.delete,
        lambda: queue.tag({"team": "ours"}),
        lambda: client.create_queue("orders3"),
        lambda: list(client.queues()),
        lambda: send(client.queue(f"orders2{suffix}"), "job", "job"),
    ):
        with pytest.raises(rowq.AccessDenied, match="grant_direct_access"):
            change()


def test_no_key_or_object_of_a_neighbour_and_no_secret_is_within_reach(site, policies, suffix):
    statements = policies[f"both{suffix}"]
    verbs = ["GetItem", "Query", "PutItem", "UpdateItem", "DeleteItem", "ConditionCheckItem"]

    def reach(partition):
        return {
            (verb, kind.value)
            for verb in verbs
            for kind, name in site.resources.tables.items()
            if allows(statements, f"dynamodb:{verb}", table_arn(name), [partition])
        }

    def on_objects(key):
        arn = f"arn:aws:s3:::{site.resources.bucket}/{key}"
        return [
            verb for verb in ("Get", "Put", "Delete") if allows(statements, f"s3:{verb}Object", arn)
        ]

    for name in (f"orders2{suffix}", f"my-orders{suffix}", "orders" if suffix else "orders.fifo"):
        assert reach(f"{name}#") == reach(f"{name}#1#0") == set()
        assert on_objects(f"15d/{name}/1/a") == on_objects(f"payloads/{name}/a") == []
    assert [reach(partition) for partition in ("#keys", "#grants", "#queues")] == [set()] * 3
    assert reach("#jobs#cleanup") == {("PutItem", "queues"), ("UpdateItem", "queues")}
    on_record = {verb for verb, table in reach(f"orders{suffix}#") if table == "queues"}
    assert on_record == {"GetItem", "Query", *["ConditionCheckItem"] * bool(suffix)}
    puts = {("GetItem", "queues"), ("PutItem", "visibility"), ("PutItem", "messages")}
    heads = {("GetItem", "visibility"), ("GetItem", "messages"), ("UpdateItem", "messages")}
    assert reach(f"orders-dlq{suffix}#1#0") == (puts | heads if suffix else puts)
    assert on_objects(f"15d/orders-dlq{suffix}/1/a") == ["Put"]
    # Scan and PartiQL name no partition key, so LeadingKeys would let them through.
    actions = {action for statement in statements for action in listed(statement["Action"])}
    objects = {f"s3:{verb}Object{what}" for verb in ("Get", "Put") for what in ("", "Tagging")}
    assert actions <= objects | {f"dynamodb:{verb}" for verb in verbs}


def test_a_temporary_queue_is_refused_with_the_reason(site, assume):
    site.client.create_queue("idle", IdleExpirySeconds=600)
    site.clock.advance(61_000)
    with pytest.raises(rowq.AccessDenied, match="IdleExpirySeconds"):
        assume("both").client.queue("idle").send("job")


def test_a_dead_letter_queue_that_the_grant_was_not_told_of_is_reported(site, assume):
    arn = site.client.create_queue("unlisted-dlq").attributes("QueueArn")["QueueArn"]
    redrive = {"deadLetterTargetArn": arn, "maxReceiveCount": 1}
    site.client.create_queue("unlisted", RedrivePolicy=redrive)
    with pytest.raises(rowq.AccessDenied, match="dead-letter queue"):
        assume("both").client.queue("unlisted").receive()


def test_sends_go_on_without_the_lanes_that_the_role_cannot_open(site, assume):
    hot, role = site.client.create_queue("hot"), assume("both")
    reasons = [{"reason": "TableWriteKeyRangeThroughputExceeded"}]
    throttles = [direct.refusal("ThrottlingException", throttlingReasons=reasons)] * 2
    role.session.events.register(
        "before-call.dynamodb.PutItem", lambda **_: throttles.pop() if throttles else None
    )
    with site.connect(role.session) as client:
        for _ in range(3):
            client.queue("hot").send("job", group_id="tenant")
    assert (throttles, len(hot.receive(10)), len(role.denied)) == ([], 3, 1)


def test_a_change_that_was_left_settling_is_waited_for_once(site, assume):
    site.client.create_queue("left")
    crashing, answers = loopback.Session(site.endpoint), iter([None, direct.denial()])
    crashing.events.register("before-call.dynamodb.TransactWriteItems", lambda **_: next(answers))
    with site.connect(crashing) as owner:
        owner.queue("left").purge()
    queue = assume("both").client.queue("left")
    began_ms = site.clock.now_ms()
    for _ in range(3):
        queue.send("job")
    assert site.clock.now_ms() - began_ms == 1_000


def test_a_function_is_told_where_the_tables_are_and_a_pattern_is_no_name(cdk):
    from rowq_cdk import Queue, Service

    stack, lambda_ = cdk.Stack(cdk.App(), "app"), cdk.aws_lambda
    service = Service.from_deployment(stack, "Service", "rowq")
    code, runtime = lambda_.Code.from_inline("pass"), lambda_.Runtime.PYTHON_3_14
    function = lambda_.Function(stack, "Function", code=code, handler="index.h", runtime=runtime)
    jobs = Queue.from_queue_name(stack, "Jobs", service=service, queue_name="jobs")
    grants = docs.snippets("guides/transactions.md")[0]
    docs.run(grants, payments=jobs, receipts=jobs, function=function)
    with pytest.raises(ValueError, match="send=True"):
        jobs.grant_direct_access(function)
    with pytest.raises(ValueError, match="name"):
        Queue.from_queue_name(stack, "All", service=service, queue_name="j*").grant_direct_access(
            function, send=True
        )
    template = cdk.assertions.Template.from_stack(stack)
    [made] = template.find_resources("AWS::Lambda::Function").values()
    assert made["Properties"]["Environment"]["Variables"].keys() == {
        *(f"ROWQ_{kind.name}_TABLE" for kind in Table),
        *("ROWQ_BUCKET", "ROWQ_ACCOUNT", "ROWQ_URL_BASE"),
    }


@pytest.mark.parametrize("ending", KINDS.values(), ids=KINDS)
def test_a_direct_publisher_may_publish_to_its_topic_and_no_more(site, assume, ending):
    name, queue = f"events{ending}", site.client.create_queue(f"copies{ending}")
    by_content = {"ContentBasedDeduplication": True} if ending else {}
    for each in (name, f"events2{ending}"):
        site.client.create_topic(each, **by_content)
    site.client.topic(name).subscribe(queue)
    role, group = assume(f"publish{ending}"), {"group_id": "g"} if ending else {}
    topic = role.client.topic(name)
    topic.publish_many(rowq.Outgoing(body, **group) for body in BODIES)
    with role.client.transaction() as transaction:
        transaction.publish(topic, "in a transaction", **group)
    assert (role.denied, len(list(queue.peek()))) == ([], len(BODIES) + 1)
    for denied in (
        lambda: role.client.topic(f"events2{ending}").publish("hello", **group),
        lambda: topic.configure(DisplayName="mine"),
        role.client.queue(queue.name).receive,
    ):
        with pytest.raises(rowq.AccessDenied):
            denied()
