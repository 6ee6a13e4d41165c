"""Standard queues, whose messages lie on the timeline itself."""
