"""The actions that create, find, list, configure, purge and delete queues."""

from collections.abc import Mapping

from rowq.access.policies import parse
from rowq.engine import KMS_KEY, QueueNameExists, normalised
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.pagination import page_of_names
from rowq.protocol.actions.permissions import POLICY, edit_policy
from rowq.protocol.model import Members


async def create_queue(call: Call) -> Members:
    attributes, tags = call.input.get("Attributes", {}), call.input.get("tags", {})
    parse(attributes.get(POLICY, ""))
    await _check_encryption(call)
    try:
        await call.engine.create_queue(call.queue, attributes, tags)
    except QueueNameExists:
        if not call.addresses.any_region:
            raise
        await call.engine.create_queue(call.queue, await _in_stored_regions(call, attributes), tags)
    return {"QueueUrl": call.addresses.url(call.queue)}


async def get_queue_url(call: Call) -> Members:
    await call.engine.queue(call.queue)
    return {"QueueUrl": call.addresses.url(call.queue)}


async def list_queues(call: Call) -> Members:
    prefix = call.input.get("QueueNamePrefix", "")
    names, token = await page_of_names(
        call, lambda after, limit: call.engine.list_queues(prefix, after=after, limit=limit)
    )
    return {"QueueUrls": [call.addresses.url(name) for name in names], "NextToken": token}


async def get_queue_attributes(call: Call) -> Members:
    names, arn = call.input.get("AttributeNames", ()), call.addresses.arn(call.queue)
    attributes = await call.engine.get_attributes(call.queue, names, arn=arn)
    return {"Attributes": call.addresses.in_callers_region(attributes)}


async def set_queue_attributes(call: Call) -> None:
    attributes = call.input["Attributes"]
    await _check_encryption(call)
    if POLICY in attributes:
        await edit_policy(call, lambda _: attributes)
    else:
        await call.engine.set_attributes(call.queue, attributes)


async def purge_queue(call: Call) -> None:
    await call.engine.purge(call.queue)


async def delete_queue(call: Call) -> None:
    await call.engine.delete_queue(call.queue)
    if call.webhooks:
        # If this fails, the webhook is already out of use, and a background job erases it.
        erasing = call.webhooks.delete(call.queue)
        await call.engine.errors.attempt(call.queue, "erase a deleted queue's webhook", erasing)


async def _in_stored_regions(call: Call, attributes: Mapping[str, str]) -> dict[str, str]:
    """Use the stored value of each attribute that differs from it only in an ARN's region."""
    queue, as_seen = await call.engine.queue(call.queue), call.addresses.in_callers_region
    given, stored = as_seen(normalised(attributes, fifo=queue.is_fifo)), as_seen(queue.attributes)
    same = (name for name in given.keys() & stored.keys() if given[name] == stored[name])
    return {**attributes, **{name: queue.attributes[name] for name in same}}


async def _check_encryption(call: Call) -> None:
    if call.check_kms_key and (key_id := call.input.get("Attributes", {}).get(KMS_KEY)):
        await call.check_kms_key(normalised({KMS_KEY: key_id}, fifo=False)[KMS_KEY])
