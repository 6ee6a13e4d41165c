"""Creating the dead-letter queue that a queue's settings name."""

import rowq
from rowq_cli.settings import DEAD_LETTER_QUEUE_ATTRIBUTES, QueueSettings
from rowq_cli.terminal import note


def attributes_to_set(client: rowq.Client, wanted: QueueSettings) -> dict[str, str]:
    """Create the dead-letter queue if it is missing, and return all the attributes to set."""
    if not wanted.target:
        return wanted.attributes | wanted.redrive_policy(arn="")
    target = client.queue(wanted.target)
    try:
        found = target.attributes("QueueArn")
    except rowq.QueueNotFound:
        client.create_queue(target.name, tags=None, **DEAD_LETTER_QUEUE_ATTRIBUTES)
        note(f"Created {target.name}, which keeps dead letters for 14 days.")
        found = target.attributes("QueueArn")
    return wanted.attributes | wanted.redrive_policy(found["QueueArn"])
