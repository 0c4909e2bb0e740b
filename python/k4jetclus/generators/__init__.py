"""Generated events as EDM4hep collections."""
