"""The Aligner, and the datasets for training that are made from it: windows and examples."""
