"""What the words of answers mean: their order, or that they are no answer. All are spelt as `fold` does."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lpsdsl.data.cells import fold


def _words(text: str) -> frozenset[str]:
    return frozenset(map(fold, text.split()))


_YES = _words(
    """yes y true t ja j oui si sí sì sim tak ano áno da igen kyllä jah já taip jā evet ναι да так
    wahr vrai verdadero vero verdadeiro waar"""
)
_NO = _words(
    """no n false f nein non não nao nee nej nei nie ne nem ei nu nē hayır hayir όχι нет не ні
    falsch faux falso onwaar none never"""
)
_LOW_HIGH = {
    tuple(pair.split("/"))
    for pair in """absent/present absence/presence negative/positive neg/pos -/+ off/on low/high lo/hi fail/pass
    failed/passed failure/success wrong/right wrong/correct nay/yea nay/aye against/for oppose/support oppose/favor
    oppose/favour rejected/admitted rejected/accepted reject/accept denied/approved control/case control/treatment
    control/treated placebo/treatment placebo/drug healthy/sick closed/open down/up before/after pre/post bad/good
    miss/hit never/ever without/with""".split()  # noqa: SIM905
}
# As in unchecked, disagree, incorrect, non-smoker, not selected.
_NEGATION = re.compile(r"(un|dis|in|im|non|not|no|do not|don't|nicht|kein|keine|pas|niet|não)[ _-]?")

_AGREEMENT = [
    (f"strongly {low}", *lows, *middle, *highs, f"strongly {high}")
    for low, high in [("disagree", "agree")]
    for lows, highs in [
        ([low], [high]),
        ([f"somewhat {low}"], [f"somewhat {high}"]),
        ([low, f"somewhat {low}"], [f"somewhat {high}", high]),
        ([low, f"slightly {low}"], [f"slightly {high}", high]),
    ]
    for middle in [[], ["neutral"], ["undecided"], ["neither agree nor disagree"]]
]
_SCALES = [
    *_AGREEMENT,
    *(
        tuple(scale.split(", "))
        for scale in [
            "never, rarely, sometimes, often, always",
            "never, seldom, sometimes, often, always",
            "never, rarely, sometimes, often, very often",
            "never, sometimes, often, always",
            "not at all, several days, more than half the days, nearly every day",
            "not at all, a little bit, moderately, quite a bit, extremely",
            "not at all, slightly, moderately, very, extremely",
            "none, mild, moderate, severe",
            "very low, low, medium, high, very high",
            "poor, fair, good, very good, excellent",
            "poor, fair, good, excellent",
        ]
    ),
]


# The short ones are HL7's null flavours, which REDCap uses.
_NON_ANSWER = re.compile(
    r"""(i\ )?(do|does|did|can|could)(\ ?not|n?'?t)\ (know|say|choose|remember|recall|apply|\w+\ to\ (say|answer))
    | (i\ )?(prefer|would\ rather|rather|choose)\ not\b.* | refus(ed?|al)\b.* | declined?(\ to\ \w+)?
    | no\ (answer|response|opinion|data|information) | inapplicable | inap | iap | unknown | missing\b.* | skipped
    | not\ (applicable|asked|answered|stated|ascertained|available|reported|recorded|sure|known|in\ universe)\b.*
    | unsure | dk | dk[/\ ]\w+ | n\.?/?a\.? | unk | asku | nask | navu? | ni | msk
    | wei(ß|ss)\ (ich\ )?nicht | keine\ angabe | k\.\ ?a\. | verweigert
    | (je\ )?ne\ sai[st]\ pas | nsp | sans\ (réponse|objet) | no\ (sabe|sé|contesta|responde|aplica)\b.* | ns/nc
    | non\ (so|sa|risponde) | não\ (sei|sabe|respondeu|se\ aplica) | weet\ (ik\ )?niet | geen\ antwoord""",
    re.VERBOSE,
)


def is_non_answer(text: str) -> bool:
    """Codebooks often put the code before the label, as in `-8. Don't know`."""
    return bool(_NON_ANSWER.fullmatch(re.sub(r"^[(\[]?-?\d+[.):\] ]+", "", fold(text).replace("_", " ")).strip("()[]")))


def is_no(text: str) -> bool:
    return fold(text) in _NO or fold(text) == "0" or fold(text).startswith(("not ", "unchecked", "unselected"))


def is_tick(text: str) -> bool:
    return fold(text) in _YES or fold(text) in ("1", "x", "✓", "✔", "checked", "selected", "on")


def low_and_high(levels: Sequence[str]) -> tuple[str, str] | None:
    """Two labels in the order of their meaning, if that is known."""
    one, other = levels
    return next((pair for pair in ((one, other), (other, one)) if _rises(*map(fold, pair))), None)


def _rises(low: str, high: str) -> bool:
    if (low, high) in _LOW_HIGH or (low.endswith(high) and _NEGATION.fullmatch(low.removesuffix(high))):
        return True
    if low[:1] in ("<", "≤") and high[:1] in (">", "≥"):
        return True
    # "No, never" and "Yes, once" go by their first words. Letters stand for no and yes only in the usual pairs.
    first, second = (re.split(r"[ ,.;:(]", text)[0] for text in (low, high))
    if min(len(first), len(second)) == 1:
        return (low, high) in (("n", "y"), ("n", "j"), ("f", "t"))
    return first in _NO and second in _YES


def on_a_scale(levels: Sequence[str]) -> tuple[int, tuple[str, ...]] | None:
    """If the labels lie on a well-known rating scale: the lowest one's score, and all labels from it to the highest."""
    spelling = {fold(level): level for level in levels}
    stretches = [
        (min(places) + 1, scale[min(places) : max(places) + 1])
        for scale in _SCALES
        if spelling.keys() <= set(scale) and (places := list(map(scale.index, spelling)))
    ]
    if not stretches:
        return None
    lowest, words = min(stretches, key=lambda stretch: len(stretch[1]))
    return lowest, tuple(spelling.get(word, word) for word in words)


def beside_a_scale(levels: Sequence[str]) -> list[str]:
    """The one or two labels that are not on a scale, where four or more are."""
    apart = min(([level for level in levels if fold(level) not in scale] for scale in _SCALES), key=len)
    known = any(fold(level) in scale for level in apart for scale in _SCALES)
    return apart if len(apart) <= 2 and len(levels) - len(apart) >= 4 and not known else []
