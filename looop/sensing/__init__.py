"""Looking at the world: the policy files and the sensors."""
