"""Compare a fit of examples/substance_use.bm with the published maximum-likelihood estimate."""

import json
import sys
from pathlib import Path

PUBLISHED, STANDARD_ERROR = 2.05453, 0.17406

fit = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
estimate = next(p["estimate"] for p in fit["parameters"] if p["name"] == "J[alcohol,cigarettes]")
print(f"{fit['method']}: n = {fit['n']}, J[alcohol,cigarettes] = {estimate:.4f} (published: {PUBLISHED})")
# The default method need not be maximum likelihood, so it only has to come close.
if not (fit["converged"] and fit["n"] == 2276 and abs(estimate - PUBLISHED) < STANDARD_ERROR / 4):
    sys.exit("the installed package gave a wrong fit")
