import pytest

import rowq


@pytest.mark.parametrize("run", [1, 2])
def test_a_test_can_lift_the_waits_for_itself_alone(rowq_server, rowq_client, run):
    queue = rowq_client.create_queue("jobs")
    queue.purge()
    with pytest.raises(rowq.Refused, match="every 60 seconds"):
        queue.purge()
    rowq_server.skip_cooldowns()
    queue.purge()
    queue.delete()
    assert rowq_client.create_queue("jobs").counts().available == 0
