"""Text in, Readings out."""
