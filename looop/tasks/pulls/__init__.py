"""The writer's side of `"land": "pr"`: what is to be done on GitHub, and what follows from the news."""
