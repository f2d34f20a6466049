"""One offline page about a fit. It needs the `plot` extra. See docs/report.md."""
