"""The `rowq` command and the web console."""
