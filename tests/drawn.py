"""Reading figures and pages back, as someone who looks at them would."""

import base64
from dataclasses import dataclass
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.text import Text

ISING = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"


def chain(width, rows=400, seed=0):
    """Each column tends to copy the last, but the third tends to oppose it."""
    flips = np.random.default_rng(seed).random((rows, width)) < np.resize([0.5, 0.2, 0.8, 0.3], width)
    return flips.cumsum(axis=1) % 2


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


@dataclass
class Panel:
    """A network as it is drawn: lines from the bottom one up, and the discs that bear a label."""

    curves: list
    widths: np.ndarray
    colours: np.ndarray
    labels: list
    centres: np.ndarray
    radii: np.ndarray
    fills: list

    def ends(self, curve):
        return sorted(self.labels[np.hypot(*(self.centres - end).T).argmin()] for end in curve[[0, -1]])


def panels(figure):
    (ax,) = figure.axes
    at = {tuple(np.round(text.get_position(), 3)): text.get_text() for text in ax.texts}
    found = []
    for lines, nodes in zip(ax.collections[::2], ax.collections[1::2], strict=True):
        assert isinstance(lines, LineCollection)
        discs = {}
        for path, fill in zip(nodes.get_paths(), nodes.get_facecolors(), strict=True):
            low, high = path.vertices.min(axis=0), path.vertices.max(axis=0)
            centre = tuple(np.round((low + high) / 2, 3))
            if centre in at:
                # A ring comes first, and is the outer edge of its node.
                discs[centre] = (discs.get(centre, [(high - low)[0] / 2])[0], tuple(fill))
        radii, fills = zip(*discs.values(), strict=True)
        look = (lines.get_segments(), np.array(lines.get_linewidths()), lines.get_colors())
        found.append(Panel(*look, [at[centre] for centre in discs], np.array(list(discs)), np.array(radii), fills))
    return found


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text, self.pictures, self.sections = set(), [], "", {}, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        values = dict(attributes)
        self.addresses += [values[name] for name in ("src", "href") if name in values]
        if tag == "section":
            self.sections.append(values["id"])
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(values["src"].partition(",")[2]))
            self.pictures[values["alt"]] = [text.text for text in svg.iterfind(".//{*}text")]

    def handle_data(self, data):
        self.text += data
