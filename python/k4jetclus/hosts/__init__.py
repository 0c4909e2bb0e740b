"""What runs the algorithms: the embedded runner and the Python end of the Gaudi bridge."""
