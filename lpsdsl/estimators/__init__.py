"""One module per method: an Objective to minimise or, for cd, pmm and mf, a direct estimate."""
