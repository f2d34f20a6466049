"""The pieces of a formula, as plain text or as LaTeX."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from lpsdsl.schema import Variable
from lpsdsl.symbolic.names import is_number, spelled

# The index of the hidden unit that a field acts on.
UNIT_INDEX = "k"
_WIDTH = 100
# About as many characters as a line of the article class holds.
_LATEX_WIDTH = 68


@dataclass(frozen=True)
class Summand:
    """The sum over `ranges` of `weight` times `statistic`, typeset.

    Where the statistic is a product with one factor that runs freely over a whole group of
    hidden variables, `field` holds that group's name and what multiplies the unit UNIT_INDEX.
    """

    ranges: tuple[str, ...]
    weight: str
    statistic: str
    holds_hidden: bool = False
    field: tuple[str, str] | None = None


class RuleNotation(Protocol):
    def condition(self, style: Plain) -> str: ...


class Notation(Protocol):
    """A family as its statement wrote it: a few indexed sums, however many weights they hold."""

    def summands(self, style: Plain) -> list[Summand]: ...


class Plain:
    times = "·"
    psi = "ψ"
    phi_in_title = " ϕ"
    dots = "…"
    _SIGNS: tuple[tuple[str, str], ...] = (
        ("==", "="),
        ("!=", "≠"),
        ("<=", "≤"),
        (">=", "≥"),
        ("in", "∈"),
        ("%", "mod"),
    )

    def sign(self, sign: str) -> str:
        return f" {dict(self._SIGNS).get(sign, sign)} "

    def number(self, value: float) -> str:
        return f"{value + 0.0:.12g}"

    def words(self, text: str) -> str:
        return text

    def name(self, text: str) -> str:
        """A variable's label or an index. A label that looks like a number must not be read as one."""
        return f'"{text}"' if is_number(text) else spelled(text)

    def variable(self, variable: Variable) -> str:
        if not (lag := variable.lag):
            return self.name(variable.label)
        return self.function("lag", self.name(lag.of) + f",{lag.steps}" * (lag.steps > 1))

    def level(self, text: str) -> str:
        return self.words(spelled(text))

    def function(self, name: str, argument: str) -> str:
        return f"{name}{self.parenthesised(argument)}"

    def subscript(self, base: str, indices: Sequence[str]) -> str:
        return f"{base}[{','.join(indices)}]" if indices else base

    def power(self, base: str, exponent: str) -> str:
        return f"{base}^{exponent}"

    def parenthesised(self, text: str) -> str:
        return f"({text})"

    def braces(self, items: Sequence[str]) -> str:
        return "{" + ", ".join(items) + "}"

    def indicator(self, condition: str) -> str:
        return f"1[{condition}]"

    def over(self, operator: str, ranges: Sequence[str], body: str) -> str:
        """A `sum` or `prod` over the ranges; with none, the body alone."""
        return f"{'Σ' if operator == 'sum' else 'Π'}_{{{', '.join(ranges)}}} {body}" if ranges else body

    def table(self, title: str, rows: Sequence[Sequence[str]]) -> str:
        widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
        lines = ("   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
        return "\n".join([title, *(f"  {line}".rstrip() for line in lines)])

    def equation(self, left: str, terms: Sequence[str]) -> str:
        first, *rest = self._lines(terms, _WIDTH - len(left))
        return "\n".join([f"  {left} = {first}", *(f"  {' ' * len(left)} + {line}" for line in rest)])

    def equations(self, title: str, equations: Sequence[str]) -> str:
        return "\n".join([title, *equations])

    def paragraph(self, text: str) -> str:
        return text

    def _width(self, text: str) -> int:
        return len(text)

    def _lines(self, terms: Sequence[str], width: int) -> list[str]:
        lines: list[str] = []
        for term in terms or ["0"]:
            if lines and self._width(lines[-1]) + self._width(term) + 8 <= width:
                lines[-1] += f" + {term}"
            else:
                lines.append(term)
        return lines


class Latex(Plain):
    """A fragment for a document that loads amsmath."""

    times = r"\,"
    psi = r"\psi"
    phi_in_title = ""
    dots = r"\dots"
    _SIGNS = (
        ("==", "="),
        ("!=", r"\ne"),
        ("<=", r"\le"),
        (">=", r"\ge"),
        ("in", r"\in"),
        ("%", r"\bmod"),
        ("and", r"\land"),
        ("or", r"\lor"),
        ("not", r"\lnot"),
    )

    def number(self, value: float) -> str:
        mantissa, _, exponent = super().number(value).partition("e")
        return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa

    def words(self, text: str) -> str:
        return rf"\text{{{_escaped(text)}}}" if text else ""

    def name(self, text: str) -> str:
        if match := re.fullmatch(f"([A-Za-z{''.join(_GREEK)}])([0-9]+(?:_[0-9]+)*)?", text):
            letter = f"{{{_GREEK[match[1]]}}}" if match[1] in _GREEK else match[1]
            return f"{{{letter}_{{{match[2].replace('_', ',')}}}}}" if match[2] else letter
        return self.words(super().name(text))

    def function(self, name: str, argument: str) -> str:
        operator = f"\\{name}" if name in ("log", "exp", "cosh") else rf"\operatorname{{{name}}}"
        return operator + self.parenthesised(argument)

    def subscript(self, base: str, indices: Sequence[str]) -> str:
        return f"{base}_{{{','.join(indices)}}}" if indices else base

    def power(self, base: str, exponent: str) -> str:
        return f"{base}^{{{exponent}}}"

    def parenthesised(self, text: str) -> str:
        return rf"\left({text}\right)"

    def braces(self, items: Sequence[str]) -> str:
        return r"\{" + ", ".join(items) + r"\}"

    def indicator(self, condition: str) -> str:
        return rf"\mathbf{{1}}[{condition}]"

    def over(self, operator: str, ranges: Sequence[str], body: str) -> str:
        limits = r",\; ".join(ranges)
        return rf"\{operator}_{{{limits}}} {body}" if ranges else body

    def table(self, title: str, rows: Sequence[Sequence[str]]) -> str:
        if sum(max(map(self._width, column)) + 2 for column in zip(*rows, strict=True)) <= _LATEX_WIDTH:
            return self.equations(title, ["& " + " && ".join(row) for row in rows])
        # Columns would run off the page, so each row becomes a paragraph that TeX may break.
        lines = (r" \quad ".join(f"${cell}$" for cell in row if cell) for row in rows)
        items = (r"\item[] " + line.replace(", ", r",\allowbreak{} ") for line in lines)
        return "\n".join([self.paragraph(title), r"\begin{description}\raggedright", *items, r"\end{description}"])

    def equation(self, left: str, terms: Sequence[str]) -> str:
        return f"{left} &= " + " \\\\\n&\\quad + ".join(self._lines(terms, _LATEX_WIDTH))

    def equations(self, title: str, equations: Sequence[str]) -> str:
        opening, closing = r"{\allowdisplaybreaks\begin{align*}", r"\end{align*}}"
        return "\n".join([self.paragraph(title), opening, " \\\\\n".join(equations), closing])

    def paragraph(self, text: str) -> str:
        return _escaped(text)

    def _width(self, text: str) -> int:
        """Roughly how many characters are printed."""
        symbols = re.sub(r"\\(text|mathbf|left|right|ensuremath|operatorname)\b|[{}_^]", "", text)
        return len(re.sub(r"\\([A-Za-z]+[0-9]*|.)", "x", symbols))


def _commands(characters: str, names: str) -> dict[str, str]:
    return {character: f"\\{name}" for character, name in zip(characters, names.split(), strict=True)}


# pdfLaTeX stops at these characters. Greek letters that look like Latin ones have no command.
_GREEK = {
    **_commands("αβγδεϵζηθϑι", "alpha beta gamma delta varepsilon epsilon zeta eta theta vartheta iota"),
    **_commands("κλμνξπρσςτυφϕ", "kappa lambda mu nu xi pi rho sigma varsigma tau upsilon varphi phi"),
    **_commands("χψωΓΔΘΛΞΠΣΥΦΨΩ", "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"),
    **dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΧ", "oABEZHIKMNOPTX", strict=True)),
}
_MATH_SIGNS = {"−": "-", **_commands("≤≥≠≈∞", "le ge ne approx infty")}
_LATEX_ESCAPES = str.maketrans(
    {
        **{char: rf"\ensuremath{{{command}}}" for char, command in (_GREEK | _MATH_SIGNS).items()},
        **{char: f"\\{char}" for char in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
    }
)


def _escaped(text: str) -> str:
    # TeX would join --, '' and the like into one other character.
    return re.sub(r"([-'`!?])(?=[-'`])", r"\1{}", text.translate(_LATEX_ESCAPES))
