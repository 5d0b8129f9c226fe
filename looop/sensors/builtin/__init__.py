"""The sensors that need no script."""
