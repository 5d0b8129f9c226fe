"""Setting a profile up: from a recipe, from the original looop's, and as a service."""
