"""Export, import and migration: transferring messages through files and between services."""
