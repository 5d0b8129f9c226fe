"""Setting a profile up: from a recipe or the original looop's, as a service, and checking it."""
