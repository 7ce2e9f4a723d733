"""Serving: an Aligner whose series take samples as they come."""
