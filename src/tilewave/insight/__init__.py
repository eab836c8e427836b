"""Seeing what a job and its features do, with no engine."""
