"""`rowq consume`: the pump on this machine, between any endpoint and a Python handler."""
