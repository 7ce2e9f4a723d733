"""Options as rules, and which samples a range of rows can need."""
