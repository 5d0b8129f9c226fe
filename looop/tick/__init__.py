"""One pass of the loop, and the work that the writer does between and during passes."""
