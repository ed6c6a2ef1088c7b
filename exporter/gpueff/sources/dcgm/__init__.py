"""The two ways to read DCGM: its library, and the page of a dcgm-exporter."""
