"""Getting alerts to a person, and signs of life to an outside monitor. Neither ever holds up a tick."""
