"""The only code that touches a driver or its stand-in."""
