"""The local server, which `rowq serve` runs. Start reading at `run.py`."""
