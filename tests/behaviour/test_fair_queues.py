import pytest

from tests.behaviour.clients import INVALID, bodies, refused


def test_a_tenant_is_named_as_a_group_is_and_has_no_sequence_number(queue):
    for name in ("", "x" * 129, "a b"):
        with refused(INVALID, "MessageGroupId can only include alphanumeric and punctuation"):
            queue.send(MessageGroupId=name)
    assert "SequenceNumber" not in queue.send(MessageGroupId="acme")
    assert "SequenceNumber" not in queue.receive_one(AttributeNames=["All"])["Attributes"]


def test_naming_the_first_tenant_strands_nothing(queue):
    queue.send("before")
    queue.send_all("abc", MessageGroupId="acme")
    queue.send("without")
    assert bodies(queue.drain()) == ["a", "b", "before", "c", "without"]


@pytest.mark.parametrize("protocol", ["json"])
def test_no_quiet_tenant_waits_for_a_noisy_ones_backlog(queue):
    queue.send_all(["noise"] * 100, MessageGroupId="noisy")
    # Between them, these names have every remainder of a hash into eight lanes.
    for tenant in "abcdefgk":
        queue.send(tenant, MessageGroupId=tenant)
        assert any(queue.receive_one(limit=1)["Body"] == tenant for _ in range(2))
