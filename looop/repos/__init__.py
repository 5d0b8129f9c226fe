"""The person's repositories: mirrors, checkouts, prepared environments, results and checks."""
