"""FIFO queues. Each message group has a log, a head, and a pointer on the timeline."""
