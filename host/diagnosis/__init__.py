"""Finds out what is wrong with a set-up."""
