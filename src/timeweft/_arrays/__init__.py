"""What an Aligner and a live Aligner share: arguments, group keys and series that stay arranged."""
