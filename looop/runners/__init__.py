"""Runners: how each agent CLI, endpoint or command is started, read and metered."""
