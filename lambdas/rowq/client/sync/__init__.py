"""The synchronous twin of `rowq.client.aio`. Only `runtime` and `transports` are edited here."""
