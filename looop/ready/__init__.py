"""Ready sensors. Each runs as a process of its own, from the script that `looop sensor add` writes."""
