"""Fits of the same rows side by side: `entries` go in, and a `FitComparison` with their tests comes out."""
