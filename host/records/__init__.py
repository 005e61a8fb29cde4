"""The records that cross packages. This package imports no other."""
