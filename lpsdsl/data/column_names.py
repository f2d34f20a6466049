"""What a column's name suggests. Each pattern is for a whole name, as `fold` spells it."""

from __future__ import annotations

import re

_WORD_START = r"(.*[ ._-])?"
_COUNT = "n|nn|counts?|cnt|freq|frequency|frequencies|anzahl|häufigkeit|effectifs?|frecuencia|frequenza|aantal"
_WEIGHT = "weights?|wt|wgt|wght|gewicht|gewichtung|poids|peso|pondération|ponderador|weging|vikt|vekt|vægt"

IDENTIFIER = re.compile(
    rf"{_WORD_START}(id|uuid|index)|#|no\.?|nr\.?|idx|obs|row|row[ ._]?(n[or]|num|number)|serial|seqn"
    r"|(case|subject|subj|participant|respondent|response|person|patient|user|record|sample)[ ._]?(id|no|nr)?"
)
COUNTS = re.compile(_COUNT)
# As `drink_freq` and `number` may just as well be answers.
PERHAPS_COUNTS = re.compile(rf"{_WORD_START}(counts?|cnt|freq|frequency|frequencies)|num|number")
SHARES = re.compile(rf"{_WORD_START}(percent(age)?s?|pct|perc|prop|proportions?|shares?|prozent)|.*%\)?")
# Kilograms or sampling weights.
WEIGHTS = re.compile(rf"{_WORD_START}({_WEIGHT})([ ._-].*|\d+)?")
SAMPLING_WEIGHTS = re.compile(
    rf"{_WORD_START}(p|psp|d|an|per|pers|person|hh|final|fin|fnl|samp|sample|sampling|survey|svy|design|post|llcp)"
    rf"[ ._-]?({_WEIGHT})\d*|pw|wt(mec|int|saf|dr|fa|ss)\w*|gewichtung|pondération|ponderador"
)
BODY = re.compile(r".*(height|bmi|birth|body|waist|größe|taille|altura|(?<![a-z])(kg|lbs?|grams?)(?![a-z])).*")
CLUSTERS = re.compile(rf"{_WORD_START}(sdmv|v)?(psu|cluster)([ ._]?id)?")
STRATA = re.compile(rf"{_WORD_START}(strata|stratum|sdmvstra|vstrat|ststr)([ ._]?id)?")
POPULATION = re.compile(rf"{_WORD_START}fpc1?")
STATUS = re.compile(
    rf"{_WORD_START}(finished|completed?|completion|status|progress|last[ ._]?page|submitted|dispcode|disposition)"
)
# What a variable's label, rather than its name, may contain.
LABELS = {
    "weights": re.compile(
        r"\b(sampl\w*|survey|design|final|person(al)?|individual|household|respondent|analysis|post-?strat\w*"
        r"|cross-?sectional|longitudinal|interview|exam|population) weights?\b|\bweight(ing)? (variable|factor)"
    ),
    "cluster": re.compile(r"\bprimary sampling unit|\bpsu\b|^(sampl\w+ )?cluster( (number|id\w*|code))?$"),
    "strata": re.compile(r"^(?!.*socio).*\bstrat(a|um|ification)\b(?!.*weight)"),
}
# Numbers in such a column are codes, whose order means nothing.
NOMINAL = re.compile(
    rf"{_WORD_START}(race|ethnicity|region|country|state|city|site|cent(er|re)|religion|marital|occupation|party|colou?r"
    r"|type|group|arm|dept|department|language|brand|species)([ ._-]?(code|status|\d))?"
)
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt")
TOTAL_SCORE = re.compile(rf"{_WORD_START}(total|sum|sumscore|summe)([ ._-]?score)?")
