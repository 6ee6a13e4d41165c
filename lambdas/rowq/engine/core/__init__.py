"""What the operations and the two queue types share."""
