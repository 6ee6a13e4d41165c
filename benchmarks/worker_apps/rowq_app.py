"""A handler that does nothing, in both styles."""


def plain(message):
    message.json()


async def awaiting(message):
    await message.json()
