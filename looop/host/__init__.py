"""The two ways in which looop touches the machine: files and child processes."""
