import json

import pytest

OWN_POLICY = json.dumps(
    {"deadLetterTargetArn": "arn:aws:sqs:us-east-1:000000000000:jobs", "maxReceiveCount": 3}
)


@pytest.mark.parametrize("command", ["create", "configure"])
@pytest.mark.parametrize(
    "option", ["--dead-letter-queue jobs", f"--set 'RedrivePolicy={OWN_POLICY}'"]
)
def test_a_queue_cannot_be_its_own_dead_letter_queue(run, client, command, option):
    jobs = client.create_queue("jobs")
    assert "its own dead-letter queue" in run.error(f"{command} jobs {option}", 2)
    assert "RedrivePolicy" not in jobs.attributes()
