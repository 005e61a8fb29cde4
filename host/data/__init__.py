"""Finds, splits and decodes labelled recordings."""
