"""The limits on a whole queue: `RateLimit` and `MaxInFlight`."""
