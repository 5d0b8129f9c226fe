"""GitHub, through `gh api`: for the sensor, for pull requests and for `doctor`."""
