"""The detached process that runs one turn of a worker."""
