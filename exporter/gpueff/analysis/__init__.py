"""From readings to states and GPU-seconds. No I/O, no clock."""
