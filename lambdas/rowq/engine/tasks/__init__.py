"""Long-running tasks that go through a queue's messages, such as a redrive or a replay."""
