"""Tilewave beside what a user would write instead. Run `python -m benchmarks.speed --help`."""
