"""Who holds a device."""
