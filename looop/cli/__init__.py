"""The `looop` command."""
