"""The effects of actions on files and on the shell."""
