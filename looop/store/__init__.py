"""The profile on disk: where each thing is kept, and how it is read and changed safely."""
