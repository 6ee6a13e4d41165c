"""Work on queues that no caller waits for. The background jobs call `service.Maintenance`."""
