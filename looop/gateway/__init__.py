"""A command's way out: it reaches the allowed hosts, and every request to a model is counted on the way."""
