"""All of the library that makes requests, for asyncio. `rowq.aio` has its public names.

`make generate` writes `rowq.client.sync` from these modules, so they use asyncio only through
`runtime` and `transports`.
"""
