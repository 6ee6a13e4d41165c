"""The timeline, from which every queue delivers: rows in lanes, in order of due time."""
