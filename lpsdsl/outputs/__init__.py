"""FitRecord → summary, saved fit, exports, plots and report."""
