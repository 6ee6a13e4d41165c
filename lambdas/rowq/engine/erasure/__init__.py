"""Deleting what no message needs any more. `service.Erasure` is what the job calls."""
