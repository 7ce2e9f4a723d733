"""From series that are checked once to training sets and serving."""
