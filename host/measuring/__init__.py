"""Runs a model on a board, and says what it costs and whether its outputs are right."""
