"""`rowq consume`: runs the pump locally, to call a Python handler with any endpoint's messages."""
