"""The files that people and the decider write: reading, editing and rolling back."""
