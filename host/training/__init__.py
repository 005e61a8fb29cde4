"""Trains networks in worker processes, and turns them into int8 files."""
