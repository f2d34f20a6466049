"""What can be wrong with a fit, and the warning that says so."""
