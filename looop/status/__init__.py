"""The profile as data and words, for the commands, the page and MCP."""
