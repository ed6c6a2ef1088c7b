"""From a log to a verdict, and from two verdicts to what changed."""
