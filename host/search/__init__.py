"""A search: its settings, and the loop that moves candidates between strategy, boards, workers and store."""
