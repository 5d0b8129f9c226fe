"""Running turns on other machines. Temporal carries orders, heartbeats and cancellation, and git the files."""
