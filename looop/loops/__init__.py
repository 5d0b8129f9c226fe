"""LoopSpec loops: validating and deriving specs, driving runs one step a tick, and ruling on them."""
