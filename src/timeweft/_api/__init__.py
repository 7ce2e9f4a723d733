"""The public functions that return their whole result at once, and `grid`."""
