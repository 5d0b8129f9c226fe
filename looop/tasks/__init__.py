"""The writer's side of all work: the queue, turns, rounds and reviews."""
