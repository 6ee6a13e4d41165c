"""The steps of the background jobs that only a deployment has."""
