"""The virtual board: the runner in Unicorn under a cycle model, and a PPK2 that watches it."""
