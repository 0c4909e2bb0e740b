"""Calorimeter algorithms, on arrays."""
