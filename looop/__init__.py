"""looop: a control loop for agent work that is safe to leave running."""

__version__ = "0.1.0"
