"""Declarations made by hand, so that the reader is tested apart from the language."""

from collections import Counter

from lpsdsl.data import ReadOptions, read_data, read_in_order
from lpsdsl.errors import Span
from lpsdsl.schema import Declaration, Domain, Variable

SPAN = Span("model.bm", 3, 9, 4, "visible x[*] : some_domain")


def _domain(domain):
    if isinstance(domain, range):
        return Domain("integer", tuple(map(str, domain)))
    if isinstance(domain, list):
        return Domain("categorical", tuple(domain))
    return Domain(domain) if isinstance(domain, str) else domain


def group(domain="binary", name="x", role="visible", sources=(), excluded=()):
    return Declaration(role, _domain(domain), SPAN, (), name, tuple(sources), tuple(excluded))


def scalars(names, domain="binary", role="visible", sources=(), excluded=()):
    members = tuple(
        Variable(name, name, role, _domain(domain), None if role == "hidden" else name, span=SPAN)
        for name in names.split()
    )
    return Declaration(role, _domain(domain), SPAN, members, None, tuple(sources), tuple(excluded))


def read(source, *declarations, **options):
    return read_data(source, declarations or [group()], ReadOptions(**options))


def counted(dataset):
    """Each pattern of states with its count."""
    patterns = dataset.patterns
    return dict(zip(map(tuple, patterns.rows.states.tolist()), patterns.counts.tolist(), strict=True))


def frequencies(rows):
    return dict(Counter(map(tuple, rows)))


def labels(dataset):
    return [variable.label for variable in dataset.variables]


def codes(dataset):
    return [warning.code for warning in dataset.warnings]


def read_rows(*arguments, **options):
    return read_in_order(*arguments, **options).patterns.rows
