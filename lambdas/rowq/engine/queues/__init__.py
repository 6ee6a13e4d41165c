"""Storing, listing, creating and deleting queues."""
