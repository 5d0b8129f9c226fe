"""Choosing a move: by a rule, or by asking the runner."""
