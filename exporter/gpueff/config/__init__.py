"""Settings, from flags, variables and the config file."""
