"""The profile as plain data and words, for the CLI, the page and the MCP server alike. Nothing here writes."""
