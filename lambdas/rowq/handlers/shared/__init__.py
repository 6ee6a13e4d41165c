"""What the functions set up once, during a cold start."""
