"""Long-running tasks that move messages, such as a redrive."""
