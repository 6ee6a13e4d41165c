"""`rowq check`: end-to-end tests of a running service, made as a client."""
