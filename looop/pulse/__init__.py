"""The daemon: it ticks, and between ticks it sleeps until there is reason to look again."""
