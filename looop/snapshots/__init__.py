"""Semantic Snapshots: their format and signatures, the chain that they form, and the profile's git history."""
