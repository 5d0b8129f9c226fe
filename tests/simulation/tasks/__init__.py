"""Tasks, loops and landing under seeded faults."""
