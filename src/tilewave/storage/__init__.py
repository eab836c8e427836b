"""Read a split, write a part, publish a folder."""
