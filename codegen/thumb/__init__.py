"""Generators of Thumb-2 assembly for the inner loops, where C compilers spill registers."""
