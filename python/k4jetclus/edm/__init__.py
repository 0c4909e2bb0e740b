"""EDM4hep collections as columns, and podio files on uproot."""
