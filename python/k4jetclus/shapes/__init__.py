"""Event shapes, on arrays."""
