import pytest

import rowq


@pytest.fixture
def dead(client, queue):
    """It holds the dead letters {"n": 0} to {"n": 4} of `queue`."""
    dead = client.create_queue("dead")
    arn = dead.attributes("QueueArn")["QueueArn"]
    queue.configure(RedrivePolicy={"deadLetterTargetArn": arn, "maxReceiveCount": 1})
    queue.send_many(f'{{"n": {n}}}' for n in range(5))
    queue.release_many(queue.receive(10))
    assert queue.receive(10) == []
    return dead


def test_dead_letters_go_back_to_the_queue_that_they_name(queue, dead):
    assert list(dead.sources()) == [queue]
    assert {each.source for each in dead.peek()} == {"jobs"}
    task = dead.redrive().wait()
    assert (task.status, task.moved, task.to_move, task.destination) == ("COMPLETED", 5, 5, None)
    assert (queue.counts().available, dead.counts().available) == (5, 0)


def test_chosen_dead_letters_go_to_a_chosen_queue(client, dead):
    other = client.create_queue("other")
    first = next(dead.peek(filter={"body": {"n": [0]}}))
    assert dead.redrive(to=other, ids=[first.id]).wait().destination == "other"
    dead.redrive(to="other", filter={"body": {"n": [3]}}).wait()
    assert sorted(each.json()["n"] for each in other.peek()) == [0, 3]


def test_a_task_says_what_it_left_and_why(client, queue, dead):
    client.create_queue("other", **queue.attributes("RedrivePolicy"))
    dead.send("a stray message")
    queue.delete()
    task = dead.redrive().wait()
    assert set(task.left) == {
        ("AWS.SimpleQueueService.NonExistentQueue", "jobs", 5),
        ("CouldNotDetermineMessageSource", None, 1),
    }
    assert dead.moves()[0].left == task.left


def test_a_destination_that_does_not_exist_is_a_missing_queue(dead):
    with pytest.raises(rowq.QueueNotFound, match="The queue typo does not exist"):
        dead.redrive(to="typo")


def test_a_dry_run_counts_and_moves_nothing(dead):
    task = dead.redrive(filter={"body": {"n": [1, 2]}}, dry_run=True).wait()
    assert (task.dry_run, task.selected, task.moved, dead.counts().available) == (True, 2, 0, 5)
    assert [(each.dry_run, each.selected) for each in dead.moves()] == [(True, 2)]


@pytest.mark.parametrize("ids", [[], "one-id"])
def test_ids_that_are_no_list_of_ids_move_nothing(dead, ids):
    with pytest.raises(rowq.InvalidRequest):
        dead.redrive(ids=ids)
    assert dead.counts().available == 5


def test_a_running_task_is_found_again_and_cancelled(dead, rowq_server):
    started = dead.redrive(per_second=1)
    rowq_server.advance(1.5)
    assert not started.wait(timeout=0).done
    [running] = dead.moves()
    assert running.cancel().status == "CANCELLING"
    [cancelling] = dead.moves()
    rowq_server.advance(1)
    ended = cancelling.wait()
    assert (ended.status, ended.moved, dead.counts().available) == ("CANCELLED", 2, 3)
    with pytest.raises(rowq.InvalidRequest, match="CANCELLED"):
        ended.cancel()
