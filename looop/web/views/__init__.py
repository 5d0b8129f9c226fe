"""One module for each view, with the parts that it fetches later."""
