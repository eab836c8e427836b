"""A first job for a file, proposed from its first rows."""
