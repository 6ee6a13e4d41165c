"""The parts of a `Service`: its storage, and one construct for each of its functions."""
