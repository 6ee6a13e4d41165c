"""The pytest plugin, and the in-process server behind its fixtures."""
