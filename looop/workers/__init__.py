"""Workers. The writer starts and books them (`starting`, `ending`); a detached `supervisor` runs each turn."""
