"""Which candidates are best: the Pareto front, the standings of a search, and the winner."""
