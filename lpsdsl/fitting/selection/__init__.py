"""--select: which weights a fit keeps, or how much it shrinks them."""
