"""A file per command; wiring only."""
