"""What became of a message, from the queues that it passed through and their archives."""
