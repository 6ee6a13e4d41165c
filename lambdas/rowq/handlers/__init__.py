"""Lambda's entry points, one module for each function. What they share is in the subfolders."""
