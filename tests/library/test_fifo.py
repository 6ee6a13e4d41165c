import threading

import rowq
from tests.behaviour.harness import PATIENCE_S


def test_a_repeated_deduplication_id_is_sent_once(client):
    queue = client.create_queue("jobs.fifo")
    first, second = (queue.send(body, group_id="g", deduplication_id="d") for body in "ab")
    [message] = queue.receive(10)
    assert first == (message.id, message.sequence_number, False, None)
    assert second == (message.id, message.sequence_number, True, None)
    assert (message.body, message.group_id, message.deduplication_id) == ("a", "g", "d")


def test_groups_run_side_by_side_and_in_order_through_a_failure(client):
    queue = client.create_queue("jobs.fifo", ContentBasedDeduplication=True)
    queue.send_many(rowq.Outgoing(f"{g}{n}", group_id=g) for n in range(5) for g in "abc")
    seen, together = {group: [] for group in "abc"}, threading.Barrier(3, timeout=PATIENCE_S)

    def work(message):
        seen[message.group_id].append(message.body[1])
        if message.body[1] == "0":
            together.wait()
        if message.body == "b2" and message.receive_count == 1:
            raise TimeoutError

    rowq.Worker(work, queue, concurrency=8, retry_delay=0).drain()
    assert seen == {"a": list("01234"), "b": list("012234"), "c": list("01234")}
