"""Types and pure policy. Nothing here reads a file, a clock or the environment."""
