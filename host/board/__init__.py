"""Talks to a runner, wherever it runs."""
