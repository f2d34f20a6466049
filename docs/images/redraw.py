"""Draw the manual's pictures again: python docs/images/redraw.py [PAGE...]

A page makes a picture by writing NAME.png in one of its blocks, and shows it as images/NAME.png. This runs such
pages as the tests do, and keeps their pictures at a size that suits a screen.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

IMAGES = Path(__file__).resolve().parent
ROOT = IMAGES.parents[1]
TEST = "tests/interfaces/test_manual.py::test_examples_run_and_links_lead_somewhere"
MOST_PIXELS = (1500, 1000)

for page in [Path(name).resolve() for name in sys.argv[1:]] or sorted(IMAGES.parent.rglob("*.md")):
    text = page.read_text(encoding="utf-8")
    blocks = "".join(re.findall(r"^```.*?^```", text, re.MULTILINE | re.DOTALL))
    names = [name for name in re.findall(r"images/([\w-]+\.png)\)", text) if name in blocks]
    if not names:
        continue
    with tempfile.TemporaryDirectory() as folder:
        # The test also follows the page's links, so it fails the first time that a picture is drawn.
        command = [sys.executable, "-m", "pytest", f"{TEST}[{page.relative_to(ROOT)}]", f"--basetemp={folder}"]
        run = subprocess.run(command, cwd=ROOT, capture_output=True)
        for name in names:
            if (drawn := next(Path(folder).rglob(name), None)) is None:
                sys.exit(f"{run.stdout.decode()}\n{page.name} did not draw {name}")
            picture = Image.open(drawn).convert("RGB")
            picture.thumbnail(MOST_PIXELS, Image.Resampling.LANCZOS)
            picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(IMAGES / name, optimize=True)
            print(f"{name} from {page.name}")
