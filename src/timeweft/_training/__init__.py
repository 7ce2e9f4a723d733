"""Series that are checked once and aligned many times."""
