"""Where jobs run: training processes here or on a Ray cluster, and boards."""
