"""Jet algorithms, on arrays."""
