"""An error that a queue attribute would avoid has SQS's text, and then names the attribute."""

import pytest
from botocore.exceptions import ClientError

DELAY = (
    "Value {} for parameter DelaySeconds is invalid. Reason: Must be >= 0 and <= 900, if provided."
)


def refusal(queue, **parameters):
    with pytest.raises(ClientError) as raised:
        queue.send(**parameters)
    return raised.value.response["Error"]["Message"]


def test_a_long_delay_names_the_maximum_if_raising_it_would_help(queue):
    advice = " To allow a longer delay, raise the queue's MaximumDelaySeconds."
    assert refusal(queue, DelaySeconds=901) == DELAY.format(901) + advice
    for delay_s in (-1, 400 * 86_400):
        assert refusal(queue, DelaySeconds=delay_s) == DELAY.format(delay_s)


def test_a_fifo_queue_gives_no_advice_on_delays(fifo):
    assert refusal(fifo, DelaySeconds=901) == DELAY.format(901)


def test_a_deduplication_id_on_a_standard_queue_names_the_window(queue):
    assert refusal(queue, MessageDeduplicationId="1") == (
        "Value 1 for parameter MessageDeduplicationId is invalid. Reason: The request include "
        "parameter that is not valid for this queue type. To deduplicate on a standard queue, "
        "set its DeduplicationWindowSeconds."
    )
