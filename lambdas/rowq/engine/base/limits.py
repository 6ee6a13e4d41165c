"""Limits that several layers of the engine depend on."""

# SQS's limit on the entries of a batch, and so the number of slots in a row.
MAX_BATCH = 10
