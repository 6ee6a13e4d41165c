"""The parts of the API function: API Gateway's events, and the service behind each endpoint."""
