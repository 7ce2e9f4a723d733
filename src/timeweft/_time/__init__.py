"""All arithmetic on times."""
