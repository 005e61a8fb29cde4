"""Strategies say which genome is next, from whose weights, and how long it trains."""
