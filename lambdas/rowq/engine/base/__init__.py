"""What every other part of the engine builds on: errors, time, concurrency and retries."""
