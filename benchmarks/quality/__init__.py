"""How well models learn from Tilewave's features, beside encoders that need a statistics pass."""
