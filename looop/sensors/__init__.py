"""Running sensors, and keeping their readings."""
