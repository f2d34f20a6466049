"""The loops that numba compiles. Import them only where they run, since numba is slow to import."""
