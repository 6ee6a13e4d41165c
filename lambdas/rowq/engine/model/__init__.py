"""Queues, messages and their settings, as values. Nothing here reads or writes a store."""
