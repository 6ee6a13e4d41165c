"""A throwaway server for tests, and the pytest plugin that offers it."""
