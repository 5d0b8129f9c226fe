"""Choosing the move: by a rule if one matches, else by the runner."""
