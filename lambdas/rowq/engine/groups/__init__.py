"""Limits for each message group: `GroupedQueue`, and the actions on a queue's groups."""
