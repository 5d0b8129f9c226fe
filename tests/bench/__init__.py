"""`make bench`: each figure beside a baseline that is measured in the same run."""
