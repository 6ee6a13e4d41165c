"""The handlers of the queues `shipping` and `emails`, for `rowq worker` to run."""

import rowq.aio
from shop.storage import EVENTS, ORDERS

CARRIERS = {"DE": "DHL", "FR": "La Poste"}


async def choose_carrier(order):
    """A real shop would call a shipping service here."""
    if order["country"] not in CARRIERS:
        raise rowq.Reject(f"No carrier serves {order['country']}.")
    return CARRIERS[order["country"]]


async def ship(message: rowq.aio.Message):
    order = await message.json()
    order |= {"status": "shipped", "carrier": await choose_carrier(order)}
    async with message.queue.client.transaction() as transaction:
        transaction.acknowledge(message)
        transaction.put_item(ORDERS, Item=order)
        transaction.publish(EVENTS, order, attributes={"status": "shipped"})


async def send_email(message: rowq.aio.Message):
    """A real shop would call an email service here."""
    order = await message.json()
    print(f"Order {order['id']} has been {order['status']}.", flush=True)
