"""Reading from a repo's files how it is installed, built and tested."""
