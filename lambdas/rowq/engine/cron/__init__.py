"""Cron jobs, which send a message to a queue at each time of a schedule."""
