"""The parts that an Aligner and a live Aligner share, for results that are NumPy arrays."""
