"""The merge queue: from a ready task to a checked commit on the repo's branch."""
