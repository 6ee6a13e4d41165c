"""The commands. They import slow modules only when they run, to keep `rowq --help` fast."""
