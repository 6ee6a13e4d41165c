"""An order service: an HTTP API, and the workers behind it."""
