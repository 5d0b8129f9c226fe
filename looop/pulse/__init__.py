"""The daemon and its tick."""
