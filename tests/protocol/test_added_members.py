"""The members that rowq adds to SQS's actions, as each protocol carries them."""

import json

PATH = "/123456789012/jobs"


async def test_only_the_response_to_a_duplicate_has_the_added_member(wire):
    await wire.engine.set_attributes("jobs", {"DeduplicationWindowSeconds": "60"})
    send = {"QueueUrl": "jobs", "MessageBody": "a", "MessageDeduplicationId": "a"}
    first = json.loads((await wire.json("SendMessage", send)).body)
    assert first.keys() == {"MessageId", "MD5OfMessageBody"}
    assert json.loads((await wire.json("SendMessage", send)).body) == first | {"Duplicate": True}
    response = await wire.query("SendMessage", send)
    assert b"<Duplicate>true</Duplicate></SendMessageResult>" in response.body


async def test_an_older_handle_deletes_unless_the_latest_lease_is_required(wire):
    await wire.json("SendMessage", {"QueueUrl": "jobs", "MessageBody": "a"})
    [stale] = await wire.receive(VisibilityTimeout=0)
    await wire.receive(VisibilityTimeout=0)
    delete = {"QueueUrl": "jobs", "ReceiptHandle": stale["ReceiptHandle"]}

    for response in (
        await wire.json("DeleteMessage", delete | {"LatestLeaseOnly": True}),
        await wire.query("DeleteMessage", delete | {"LatestLeaseOnly": "true"}),
    ):
        assert (response.status, response.error) == (400, "LeaseLost")
    assert len(await wire.receive(VisibilityTimeout=0)) == 1
    assert (await wire.json("DeleteMessage", delete)).status == 200
    assert await wire.receive() == []
