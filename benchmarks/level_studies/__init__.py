"""One module for each kind of test or interval. Its `rows(trials)` yields (what, nominal, measured share, trials)."""
