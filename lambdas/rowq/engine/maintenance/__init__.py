"""Work on queues that no caller waits for. `service.Maintenance` is what the jobs call."""
