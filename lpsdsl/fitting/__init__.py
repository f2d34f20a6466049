"""From patterns and options to a FitRecord: the choice of method, the solve, and what can be said of the result."""
