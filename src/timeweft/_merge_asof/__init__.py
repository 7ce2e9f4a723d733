"""`merge_asof`."""
