"""Follows the mend of each mistake in a model: the model must then build, with the weights that were meant.

A case has the mend as a pattern, the text that meets it, the text that follows it, and then its free weights. In the
text that follows it, § stands for what the pattern's group took from the message.
"""

import re
from pathlib import Path

import pytest
from language.building import assert_well_formed, built

from lpsdsl import compile_model
from lpsdsl.errors import ModelError
from lpsdsl.language import parse_bytes
from lpsdsl.language.outline import outline
from lpsdsl.language.syntax_errors import EXAMPLES

DECLARED = """const N = 3
visible x[N] : spin
visible a, b : binary
visible colour : {red, green, "dark blue"}
given age : real
"""
EACH, PAIRS, CHAIN = "t[x1] t[x2] t[x3]", "t[x1,x2] t[x1,x3] t[x2,x3]", "t[x1,x2] t[x2,x3]"

# These follow DECLARED.
SYNTAX = [
    (r"add `(\))`", "term t = each(x", "term t = each(x§", EACH),
    (r"the `\[` before it needs `(\])`", "term t = x[1)", "term t = x[1§", "t"),
    (r'add `(")` before the end', 'term t = colour == "red', 'term t = colour == "red§', "t"),
    (r'write ("in") in quotes', "visible c : {out, in}\nterm t = c", "visible c : {out, §}\nterm t = c", 't[c="in"]'),
    ("choose another name", "visible in : spin\nterm t = a", "visible inside : spin\nterm t = a", "t"),
    ("straight double quotes", "term t = colour == ‘red’", 'term t = colour == "red"', "t"),
    ("a decimal point has digits after it", "term t = 2. * a", "term t = 2.0 * a", "t"),
    ("each statement on a line of its own", "term t = a; term u = b", "term t = a\nterm u = b", "t u"),
    ("each statement on a line of its own", "term t = a term u = b", "term t = a\nterm u = b", "t u"),
    ("write `(and)`, `or` and `not`", "term t[i] = x[i] for i in x if i > 1 & i < 3",
     "term t[i] = x[i] for i in x if i > 1 § i < 3", "t[x2]"),
    ("in a statistic, multiply comparisons", "term t = (a == 1) & (b == 1)", "term t = (a == 1) * (b == 1)", "t"),
    ("write `(-)` for minus", "term t = a − b", "term t = a § b", "t"),
    (r"write `(\*)` to multiply", "term t = a × b", "term t = a § b", "t"),
    ("write `(<=)`", "term t = sum(x) ≤ 1", "term t = sum(x) § 1", "t"),
    ("end this one with a comma or an operator", "term t = a \\\n + b", "term t = a +\n b", "t"),
    ('text with such signs needs "quotes"', "visible c : {low, high$}\nterm t = c",
     'visible c : {low, "high$"}\nterm t = c', 't[c="high$"]'),
    ("a comment starts with `(#)`", "// a note\nterm t = a", "§ a note\nterm t = a", "t"),
    ("a comment starts with `(#)`", "term t = a // a note", "term t = a § a note", "t"),
    (r"put `(\+)` at the end of the line before", "term t = a\n+ b", "term t = a §\nb", "t"),
    ("did you mean `(term)`", "trem t = a", "§ t = a", "t"),
    ("begin with one of: .*(term)", "weight t = a", "§ t = a", "t"),
    (r"write `(\^)` for a power", "term t = sum(x)**2", "term t = sum(x)§2", "t"),
    (r"without names: (.*)", "term t = a\nprior t ~ normal(mu=0, sd=1)", "term t = a\nprior t ~ §", "t"),
    ("write `(==)` to compare", "term t = a * (colour = red)", "term t = a * (colour § red)", "t"),
    (r"as in (if .*)", "term t[i, j] = x[i] * x[j] for i in x, j in x if 1 < i < j",
     "term t[i, j] = x[i] * x[j] for i in x, j in x §", "t[x2,x3]"),
    (r"each in parentheses, as in (.*)", "term t = a == 1 * b == 1", "term t = §", "t"),
    (r"with `and`, as in (2 .*)", "term t = a\nrequire 2 <= sum(x) <= 5", "term t = a\nrequire §", "t"),
    ("join conditions with `(and)`", "term t = x[1]\nrequire a == 1, b == 1", "term t = x[1]\nrequire a == 1 § b == 1",
     "t"),
    ("powers do not chain: add parentheses", "term t = a^2^2", "term t = (a^2)^2", "t"),
    (r"no slices: loop over a range, as in (.*)", "term t = x[1:3]", "term t[i] = §", "t[1] t[2] t[3]"),
    (r"a range takes no braces: (.*)", "visible c : {1..5}\nterm t = c", "visible c : §\nterm t = c", "t"),
    (r"and a product as (.*)", "term t = a:b", "term t = §", "t"),
    (r"write a range as (1..N),", "term t[i] = x[i] for i in 1:N", "term t[i] = x[i] for i in §", "t[1] t[2] t[3]"),
    ("give these weights a `term` of their own", "term t = each(a, b)\nprior t[a] ~ normal(0, 1)",
     "term t = a\nterm u = b\nprior t ~ normal(0, 1)", "t u"),
    (r"put the index inside: (.*)", "time\nterm t[i] = a * lag(x)[i] for i in x", "time\nterm t[i] = a * § for i in x",
     EACH),
    (r"one pair of brackets: (.*)", "visible s[1, 2] : spin\nterm t = s[1][2]",
     "visible s[1, 2] : spin\nterm t[i, j] = § for i in 1..1, j in 2..2", "t[1,2]"),
    ("separate the items with commas, and put", "visible c : {pale, dark blue}\nterm t = c",
     'visible c : {pale, "dark blue"}\nterm t = c', 't[c="dark blue"]'),
    (r"put `\*` between factors", "term t = a b", "term t = a * b", "t"),
    (r"for example: (term .*)", "term J", "§", PAIRS.replace("t", "J")),
]  # fmt: skip

DECLARATIONS = [
    (r"did you mean `(binary)`", "visible c : binery\nterm t = c", "visible c : §\nterm t = c", "t"),
    (r"a domain is (\w+),", "visible c : flag\nterm t = c", "visible c : §\nterm t = c", "t"),
    ("declare it `(given)`", "visible c : real\nterm t = a * c", "§ c : real\nterm t = a * c", "t"),
    ("say how many there are: (.*)", "hidden h : categorical\nterm t = a * h", "hidden h : §\nterm t = a * h",
     "t[h=2] t[h=3]"),
    (r"give it a size, as in (.*)", "hidden h[*] : spin\nterm t = a * sum(h)", "hidden § : spin\nterm t = a * sum(h)",
     "t"),
    ("leave out `from` and `except`", 'hidden h : spin from "h"\nterm t = a * h', "hidden h : spin\nterm t = a * h",
     "t"),
    ("leave out `missing`", "hidden h : spin missing 9\nterm t = a * h", "hidden h : spin\nterm t = a * h", "t"),
    ('quoted text.*put it in "quotes"', "visible c : spin missing (n/a)\nterm t = c",
     'visible c : spin missing "(n/a)"\nterm t = c', "t"),
    ('quoted text.*put it in "quotes"', "visible c : {0-9, 10-19}\nterm t = c",
     'visible c : {"0-9", "10-19"}\nterm t = c', 't[c="10-19"]'),
    ("leave it out of the domain, or of `missing`", "visible c : 1..9 missing 9\nterm t = c",
     "visible c : 1..8 missing 9\nterm t = c", "t"),
    (r"as in: (missing if .*)", "visible c : binary missing if done < 1\nterm t = c",
     "visible c : binary §\nterm t = c", "t"),
    (r"that are no answers: (.*)", "visible c : 1..5 missing if done == 0\nterm t = c",
     "visible c : 1..5 §\nterm t = c", "t"),
    ("give the data's word for each value", "visible c : 1..3 {low, high}\nterm t = c",
     "visible c : 1..3 {low, mid, high}\nterm t = c", "t"),
    ("or leave out the word", "visible c : binary {u, v, w}\nterm t = c", "visible c : {u, v, w}\nterm t = c",
     "t[c=v] t[c=w]"),
    ("write the braces alone: (.*)", "visible c : categorical {red, green, blue}\nterm t = c",
     "visible c : §\nterm t = c", "t[c=green] t[c=blue]"),
    ("must differ: rename one", "visible x1 : spin\nterm t = x1", 'visible y : spin from "y1"\nterm t = y', "t"),
    (r"is used before it is declared see line 7", "term t = c\nvisible c : spin", "visible c : spin\nterm t = c", "t"),
    (r"add one, such as: (prior .*)", "visible c : potts(2)\nterm t = c", "visible c : potts(2)\nterm t = c\n§",
     "t[c=1] t[c=2]"),
    (r"add one, as in: (term .*)", "", "§", EACH.replace("t", "b")),
    (r"add one, such as (cross.*)", "hidden h : spin\nterm t = h", "hidden h : spin\nterm t = h\nterm u = §",
     "t u[x1,h] u[x2,h] u[x3,h]"),
    (r"add one, such as (cross.*)", "hidden h[1, 2] : spin\nterm t = x[1] * h[1, 1]",
     "hidden h[1, 2] : spin\nterm t = x[1] * h[1, 1]\nterm u = §", "t u[x1,h1_2] u[x2,h1_2] u[x3,h1_2]"),
    (r"add a line such as `(.*?)`", "term t = a * lag(a)", "§\nterm t = a * lag(a)", "t"),
    (r"for example: (time .*?);", "time day person\nterm t = a * lag(a)", "§\nterm t = a * lag(a)", "t"),
    (r"commas between them.*; (time by .*?);", "time by trial no\nterm t = a * lag(a)", "§\nterm t = a * lag(a)", "t"),
    (r"count the occasions instead: (.*)", "time\nterm t = a * sum(lag(lag(x)))", "time\nterm t = a * sum(§)", "t"),
    (r"for example: (lag.*)", "time\nterm t = a * sum(lag(x, 1, 2) for i in 1..1)", "time\nterm t = a * sum(§)", "t"),
    (r"each combination: (.*)", "time\nhidden g, h : categorical(2)\nterm t = a * g * lag(h)",
     "time\n§\nterm t = a * (state == 2) * (lag(state) == 4)", "t"),
    (r"declare it as: (.*)", "time\nhidden h : binary\nterm t = a * h * lag(h)", "time\n§\nterm t = a * h * lag(h)",
     "t[h=2,lag(h)=2] t[h=2,lag(h)=start]"),
    ("rename that level", "time\nhidden h : {start, end}\nterm t = a * h * (lag(h) == end)",
     "time\nhidden h : {first, end}\nterm t = a * h * (lag(h) == end)", "t[h=end]"),
    ("give it more levels instead", "time\nhidden h : categorical(2)\nterm t = a * h * lag(h, 2)",
     "time\nhidden h : categorical(4)\nterm t = a * (h == 4) * (lag(h) == 4)", "t"),
]  # fmt: skip

STATISTICS = [
    (r"did you mean `(colour)`", "term t = color == red", "term t = § == red", "t"),
    (r"did you mean `(x\[2\])`", "term t = x2", "term t = §", "t"),
    (r"did you mean `(pairs)`", "term t = pair(x)", "term t = §(x)", PAIRS),
    (r"the functions are (\w+)", "term t = every(x)", "term t = §(x)", EACH),
    (r"square brackets, (x)\[…\]", "term t = x(1)", "term t = §[1]", "t"),
    (r"write (\S+) for one of them", "term t = x", "term t = §", "t"),
    (r"(each\S+) for a weight on each", "term t = x", "term t = §", EACH),
    (r"or (\S+) for their total", "term t = x", "term t = §", "t"),
    (r"did you mean `(x2)`", 'term t = x["xx2"]', 'term t = x["§"]', "t"),
    ('write v == "level"', 'term t = "red"', 'term t = colour == "red"', "t"),
    (r"put it in (each)\(…\)", "term t = {a, b}", "term t = §({a, b})", "t[a] t[b]"),
    (r"for `and`, multiply: (.*?);", "term t = a == 1 and b == 1", "term t = §", "t"),
    ("for `not`, subtract from 1", "term t = not a == 1", "term t = 1 - (a == 1)", "t"),
    ("list it alone, after a comma", "term t = a + pairs(x)", "term t = a, pairs(x)", "t[a] " + PAIRS),
    (r"; (\S+) ties them to one", "term t = a + pairs(x)", "term t = a + §", "t"),
    (r"for example: sum\(x\), (sum\(.*?\)),", "term t = sum(a, b)", "term t = §", "t"),
    (r"add a loop, as in (.*)", "visible y[3] : spin\nterm t = sum(x * y)", "visible y[3] : spin\nterm t = §", "t"),
    ("or as a range such as (.*)", "visible c : {-1, 0, 1}\nterm t = c^2", "visible c : §\nterm t = c^2", "t"),
    (r"to get a number, as in (.*)", "term t = a + colour", "term t = a + §", "t"),
    (r"a term of its own: (term .*)", "term b = each(x[i] for i in 1..3)", "§", "b[1] b[2] b[3]"),
    (r"write the products out, as in (.*)", "visible h[2] : spin\nterm t[i] = sum(cross(x[i], h)) for i in x",
     "visible h[2] : spin\nterm t[i] = § for i in x", EACH),
    (r"for example: (pairs.*)", "term t = pairs()", "term t = §", PAIRS),
    (r"for example: (cross.*)", "given sex : binary\nterm t = cross(x, age, sex)",
     "given sex : binary\nterm t = sum(§)", "t"),
    (r"for example: (order.*)", "term t = order(x, 3)", "term t = §", "t[x1,x2,x3]"),
    (r"declare one, as in (.*)", "term t = sum(grid(a))", "visible § : spin\nterm t = sum(grid(s))", "t"),
    ("it needs more variables", "term t = pairs(a)", "term t = pairs(a, b)", "t[a,b]"),
    (r"as (cross.*) does", "term t = age", "term t = §", "t[x1,age] t[x2,age] t[x3,age]"),
    ("see whether a comparison in it always holds", "term t = a <= 1", "term t = a < 1", "t"),
    (r"`(for i < j in x)` keeps", "term t[i, j] = x[i] * x[j] for i in x, j in x", "term t[i, j] = x[i] * x[j] §",
     PAIRS),
    (r"write `(for i < j in x)` to take", "term t[i, j] = x[i] * x[j] for i in x, j in x if i != j",
     "term t[i, j] = x[i] * x[j] §", PAIRS),
    ("or list both in one `term`", "term t = pairs(x)\nterm u = grid(x)", "term t = pairs(x), grid(x)", PAIRS),
    ("two weights apart: remove one", "term t = a, a * a", "term t = a", "t"),
    ("give this one another name, or join the two lists", "term t = a\nterm t = b", "term t = a, b", "t[a] t[b]"),
    (r"for example: (size.*)", "term t = a / size(a)", "term t = a / §", "t"),
    ("no function other than size", "term t = x[abs(-1)]", "term t = x[0 - -1]", "t"),
]  # fmt: skip

COMPARISONS = [
    ("use `(==)` or `!=`", "term t = colour > red", "term t = colour § red", "t"),
    ("or declare it as a range such as (.*)", "visible c, d : {1, 2}\nterm t = c > d",
     "visible c, d : §\nterm t = c > d", "t"),
    (r'write ("red") for the level', "const red = 1\nterm t = colour == red", "const red = 1\nterm t = colour == §",
     "t"),
    (r"in quotes, as in (.*)", "visible c : binary {1, 2}\nterm t = c == 1", "visible c : binary {1, 2}\nterm t = c §",
     "t"),
    (r"or name its values: (.*)", 'visible c : binary\nterm t = c == "yes"', 'visible c : §\nterm t = c == "yes"', "t"),
    ("compare it with a number$", 'term t = a * (age == "old")', "term t = a * (age == 80)", "t"),
    (r'did you mean `("dark blue")`', "term t = colour == dark_blue", "term t = colour == §", "t"),
    (r"its levels are (\w+)", "term t = colour == pink", "term t = colour == §", "t"),
    (r"its values are (\S+) and", "term t = x[1] == 0", "term t = x[1] == §", "t"),
    (r"compare each with a value: (.*)", "term t = a == x[1]", "term t = §", "t"),
    (r"compare each with a level: \(a (.*?)\)",
     "visible c : binary {no, yes}\nvisible d : binary {yes, no}\nterm t = c == d",
     "visible c : binary {no, yes}\nvisible d : binary {yes, no}\nterm t = (c §) * (d §)", "t"),
    ("give its terms small whole coefficients", "term t = a + 3.14159265 * b + 2.71828183 * x[1] > 2",
     "term t = a + 3 * b + 3 * x[1] > 2", "t"),
    (r"count one level, as in (sum.*)", "!visible x[3] : {red, blue}\nterm t = sum(x) > 1",
     "!visible x[3] : {red, blue}\nterm t = § > 1", "t"),
    ("compare it alone", "term t = a + age > 40", "term t = a * (age > 39)", "t"),
    (r"needs parentheses: (.*)", "term t = a * b == 1", "term t = §", "t"),
    (r"spins that are up, write (.*)", "term t = sum(x) == 2", "term t = § == 2", "t"),
    (r"spins that are up, write (.*)", "term t[i] = sum(x) == i for i in 1..2", "term t[i] = § == i for i in 1..2",
     "t[1] t[2]"),
]  # fmt: skip

LOOPS = [
    (r"did you mean `(x\[i\])`", "term t[i] = i * a for i in x", "term t[i] = § * a for i in x", EACH),
    (r"For a number, loop over a range", "term t = sum(i * a for i in x)", "term t = sum(i * a for i in 1..3)", "t"),
    (r"comparison instead: (.*)", "term t[i] = b for i in 1..1 if a == 1", "term t[i] = § for i in 1..1", "t[1]"),
    ("give this index another name", "term t[a] = x[a] for a in x", "term t[i] = x[i] for i in x", EACH),
    ("put other conditions after `if`", "term t[i, j] = x[i] * x[j] for j > i in x",
     "term t[i, j] = x[i] * x[j] for i in x, j in x if j > i", PAIRS),
    (r"write `(i < j in) …` for each pair", "term t[i, j] = x[i] * x[j] for i, j in x",
     "term t[i, j] = x[i] * x[j] for § x", PAIRS),
    (r"did you mean (1..N)\?", "term t[i] = x[i] for i in N", "term t[i] = x[i] for i in §", "t[1] t[2] t[3]"),
    (r"write a range as (.*)", "term t[i] = x[i] for i in range(N)", "term t[i] = x[i] for i in §", "t[1] t[2] t[3]"),
    (r"use (order)\(k, …\)", "term t[u, v] = x[u] * x[v] for u, v in all(x)",
     "term t[u, v] = x[u] * x[v] for u, v in §(2, x)", PAIRS),
    (r"write: (for .*)", "term t[u, v] = x[u] * x[v] for u < v in grid(x)", "term t[u, v] = x[u] * x[v] §", CHAIN),
    (r"from a range, as in: (.*)", "term t[i] = x[i] for i in {1, 3}", "term t[i] = x[i] §", "t[1] t[3]"),
    (r"for example: for a (in levels.*)", "term t[k] = colour == k for k in levels()",
     "term t[k] = colour == k for k § if k != red", 't[green] t["dark blue"]'),
    (r"for example: for a (in levels.*)", "term t = levels(colour)", "term t[k] = colour == k for k § if k == red",
     "t[red]"),
    (r"did you mean `(green)`", "term t[k] = colour == k for k in levels(colour) if k == gren",
     "term t[k] = colour == k for k in levels(colour) if k == §", "t[green]"),
    (r"declare a range such as (.*)", "visible c : {low, middle, high}\nterm t = sum(k * (c == k) for k in levels(c))",
     "visible c : §\nterm t = sum(k * (c == k) for k in levels(c))", "t"),
    ("only an index over a range, or over a single array", "term t[v] = v for v in {a, b} if v > 1",
     "term t[v] = x[v] for v in x if v > 1", "t[x2] t[x3]"),
    (r"write `(v)` alone", "term t[v] = x[v] for v in {x, a}", "term t[v] = § for v in {x, a}", EACH + " t[a]"),
    (r"for example: (if .*)", "term t[i, j] = x[i] * x[j] for i < j in x if i",
     "term t[i, j] = x[i] * x[j] for i < j in x §", "t[x2,x3]"),
    (r"on a ring is (.*)", "term t[i] = x[i] * x[i + 1] for i in x", "term t[i] = x[i] * x[§] for i in x", EACH),
    (r"on a ring is (.*)", "visible n[0..2] : spin\nterm t[i] = n[i] * n[i + 1] for i in n",
     "visible n[0..2] : spin\nterm t[i] = n[i] * n[§] for i in n", "t[n0] t[n1] t[n2]"),
    (r"on a ring is (.*)", "visible n[-1..1] : spin\nterm t = sum(n[i] * n[i + 1] for i in n)",
     "visible n[-1..1] : spin\nterm t = sum(n[i] * n[§] for i in n)", "t"),
    ("narrow the loop, or add an `if`", "term t[i] = x[i] * x[i + 1] for i in x",
     "term t[i] = x[i] * x[i + 1] for i in x if i < N", "t[x1] t[x2]"),
    ("give each expression a `term` of its own", "term t[i] = x[i], a * x[i] for i in 1..1",
     "term t[i] = x[i] for i in 1..1\nterm u[i] = a * x[i] for i in 1..1", "t[1] u[1]"),
    (r"add `(for i in) …`", "term t[i] = x[i]", "term t[i] = x[i] § x", EACH),
    (r"did you mean `(site)`", "term t[sites] = x[site] for site in x", "term t[§] = x[site] for site in x", EACH),
    ("leave out the indices", "term t[i] = each(x)", "term t = each(x)", EACH),
    (r"write (t\[.*?\]) for a weight per pass", "term t[i] = x[i] * x[j] for i < j in x",
     "term § = x[i] * x[j] for i < j in x", PAIRS),
    (r"or sum\(… (for i in) …\) to tie", "term t = x[i] for i in x", "term t = sum(x[i] § x)", "t"),
]  # fmt: skip

EDGES = {
    "graph.csv": "x1,x2\nx2,x3\n",
    "paths.csv": "x1,x2,x3\nx3,x1,x2\n",
    "slip.csv": "x1,xx2\n",
    "named.csv": "left,right\nx1,x2\n",
}
BOTH_ORDERS = "term t[i, j, k] = x[i] * x[j] * (a + i) for i in x, j in x, k in x if i + j == 3 and k == 3\n"
CAPPED = "!visible x[9] : binary\nrequire sum(x) <= {}\nterm t[k] = sum(x) == k for k in 1..9"

OTHER_STATEMENTS = [
    (r"for example: (edges.*)", "term t = edges(graph)", "term t = §", CHAIN),
    ("an edge file lies relative to the model", 'term t = edges("data/graph.csv")', 'term t = edges("graph.csv")',
     CHAIN),
    ("write one edge on each line", 'term t = edges("paths.csv")', 'term t = edges("graph.csv")', CHAIN),
    (r"did you mean `(tie)`", "term tie = a\nprior ties ~ normal(0, 1)", "term tie = a\nprior § ~ normal(0, 1)", "tie"),
    (r"the terms are (t)", "term t = a, b\nfix w[a] = 0", "term t = a, b\nfix §[a] = 0", "t[b]"),
    (r"did you mean `(normal)`", "term t = a\nprior t ~ Normal(0, 1)", "term t = a\nprior t ~ §(0, 1)", "t"),
    (r"a prior is (.*?) or", "term t = a\nprior t ~ cauchy(0, 1)", "term t = a\nprior t ~ §", "t"),
    (r"for example: (laplace.*)", "term t = a\nprior t ~ laplace(1)", "term t = a\nprior t ~ §", "t"),
    ("`(fix)` holds a weight at one value", "term t = a\nterm u = b\nprior t ~ normal(1, 0)",
     "term t = a\nterm u = b\n§ t = 1", "u"),
    (r"did you mean `(t\[.*\])`", "term t = each(colour)\nfix t[colour=darkblue] = 0",
     "term t = each(colour)\nfix § = 0", "t[colour=green]"),
    (r"names look like `(.*)`", "term t = each(colour)\nfix t[1] = 0", "term t = each(colour)\nfix § = 0",
     't[colour="dark blue"]'),
    ('other signs in "quotes"', 'visible c : {u, v, "w-z"}\nterm t = each(c)\nfix t[c=w-z] = 0',
     'visible c : {u, v, "w-z"}\nterm t = each(c)\nfix t[c="w-z"] = 0', "t[c=v]"),
    ("write its labels in their order", BOTH_ORDERS + "fix t[x3, x2, x1] = 0", BOTH_ORDERS + "fix t[x2, x1, x3] = 0",
     "t[x1,x2,x3]"),
    (r"or (require a .*)", "term t = a\nrequire a + b", "term t = a\n§", "t"),
    ("declare one `(categorical)` variable", "hidden h[2] : binary\nterm t = cross(a, h)\nrequire sum(h) == 1",
     "hidden h : §(2)\nterm t = cross(a, h)", "t[a,h=2]"),
    ("remove the term", "term t = a\nterm u = a * b\nrequire a + b < 2", "term t = a\nrequire a + b < 2", "t"),
    (r"products that are needed, or add: (fix .*)", "term t = a, a * b\nrequire a + b < 2",
     "term t = a, a * b\nrequire a + b < 2\n§", "t[a]"),
    (r"narrow the loop, or add: (fix .*)", CAPPED.format(3), CAPPED.format(3) + "\n§", "t[1] t[2] t[3]"),
    (r"hold each at zero, as in: (fix .*)", CAPPED.format(2),
     CAPPED.format(2) + "\n§\nfix t[4], t[5], t[6], t[7], t[8], t[9] = 0", "t[1] t[2]"),
    (r"declare some, as in: visible x\[\*\] (: binary)", "!const N = 1", "!visible x[3] §\nterm t = each(x)", EACH),
    (r"or state a size, as in (.*)", "!visible x[*] : spin\nterm t = sum(x)", "!visible § : spin\nterm t = sum(x)",
     "t"),
    (r"state the levels, as in (.*)", "!visible c : categorical\nterm t = c", "!visible c : §\nterm t = c",
     "t[c=green]"),
    (r"state the levels, as in (.*)", "!visible c : potts\nterm t = c == 2", "!visible c : §\nterm t = c == 2", "t"),
]  # fmt: skip


def mend_of(compiling, text, pattern):
    """What the pattern takes from the mistakes of this text."""
    with pytest.raises(ModelError) as raised:
        compiling(text)
    told = [f"{mistake.cause} {mistake.mend}" for mistake in raised.value.mistakes]
    met = next(filter(None, (re.search(pattern, each) for each in told)), None)
    assert met, told
    return "".join(met.groups())


def free_weights(structure):
    return " ".join(structure.weight_names[weight] for weight in structure.free)


@pytest.mark.parametrize(
    ("pattern", "wrong", "mended", "weights"),
    [*SYNTAX, *DECLARATIONS, *STATISTICS, *COMPARISONS, *LOOPS, *OTHER_STATEMENTS],
    ids=lambda text: text[:20],
)
def test_a_mend_gives_the_model_that_was_meant(pattern, wrong, mended, weights, tmp_path, monkeypatch):
    def build(text):
        """A text that starts with ! stands alone."""
        return built(text[1:] if text.startswith("!") else DECLARED + text)

    monkeypatch.chdir(tmp_path)
    for name, rows in EDGES.items():
        Path(name).write_text(rows, encoding="utf-8")
    structure = build(mended.replace("§", mend_of(build, wrong, pattern)))
    assert_well_formed(structure)
    assert free_weights(structure) == weights


DATA = {"sleep": [0, 1, 0, 1], "mood": [0, 0, 1, 1], "y1": [0, 1, 2, 2]}
GROUP = "visible x[*] : categorical\n"

WITH_DATA = [
    (r"is written (x\[.*\])", GROUP + "term t = sleep", GROUP + "term t = §", "t[sleep=1]"),
    (r"is written (x)\[\"name\"\]", GROUP + 'term t = each("sleep")', GROUP + 'term t = each(§["sleep"])',
     "t[sleep=1]"),
    (r"goes in quotes: (.*)", GROUP + "term t = x[sleep]", GROUP + "term t = §", "t[sleep=1]"),
    (r"did you mean `(sleep)`", GROUP + 'term t = x["slep"]', GROUP + 'term t = x["§"]', "t[sleep=1]"),
    (r"are meant: (from .*)", GROUP + "visible y[*] : 0..2\nterm t = each(y)",
     GROUP + "visible y[*] : 0..2 §\nterm t = each(y)", "t[y1]"),
    (r"statement of its own, and .*: (from .*)", "visible x[*], y[*] : 0..2\nterm t = each(y)",
     GROUP + "visible y[*] : 0..2 §\nterm t = each(y)", "t[y1]"),
    ("needs a statement of its own", 'visible mood, y[*] : 0..2 from "y*"\nterm t = each(y)',
     'visible mood : 0..2\nvisible y[*] : 0..2 from "y*"\nterm t = each(y)', "t[y1]"),
    (r"out of a \[\*\] group", 'visible x[2] : binary except "y1"\nterm t = each(x)',
     'visible x[*] : binary except "y1"\nterm t = each(x)', "t[sleep] t[mood]"),
    ("use it in `term`", GROUP + "const N = size(x)\nterm t = x[N] == 2", GROUP + "term t = x[size(x)] == 2", "t"),
    (r"each one's own: (.*)", GROUP + "term t[i, a] = x[i] == a for i in x, a in levels(x) if a != 0",
     GROUP + "term t[i, a] = x[i] == a § if a != 0", "t[sleep,1] t[mood,1] t[y1,1] t[y1,2]"),
]  # fmt: skip


@pytest.mark.parametrize(("pattern", "wrong", "mended", "weights"), WITH_DATA, ids=lambda text: text[:20])
def test_a_mend_of_a_model_that_its_data_completes(pattern, wrong, mended, weights):
    mend = mend_of(lambda text: compile_model(text, DATA), wrong, pattern)
    assert " ".join(compile_model(mended.replace("§", mend), DATA).param_names) == weights


@pytest.mark.parametrize(("file", "pattern"), [("slip.csv", "did you mean `(.*)`"), ("named.csv", "header is `(.*)`")])
def test_a_mend_of_an_edge_file(file, pattern, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(file).write_text(EDGES[file], encoding="utf-8")
    mend = mend_of(built, model := f'{DECLARED}term t = edges("{file}")', pattern)
    Path(file).write_text(re.sub("xx2|left,right", mend, EDGES[file]), encoding="utf-8")
    assert free_weights(built(model)) == "t[x1,x2]"


def test_the_examples_of_statements_make_a_model():
    examples = [mend_of(built, f"{keyword} =", "for example: (.*)") for keyword in EXAMPLES]
    assert len(built("\n".join([*examples, "term W = cross(x, {h, age})"])).free) == 44 + 50


def test_a_constant_is_set_by_the_name_that_is_offered():
    model = "const Size = 2\nvisible x[Size] : spin\nterm t = each(x)"
    for name, pattern in (("size", "did you mean `(.*)`"), ("n", "its constants are (.*)")):
        offered = mend_of(lambda name: built(model, {name: 3}), name, pattern)
        assert free_weights(built(model, {offered: 3})) == EACH


def test_a_model_is_read_once_it_is_saved_as_utf_8():
    model = DECLARED + "term t = each(x)"
    encoding = mend_of(lambda content: parse_bytes(content, "m.bm"), model.encode("utf-32-le"), r"model as (\S+)")
    assert free_weights(built(parse_bytes(model.encode(encoding), "m.bm").text)) == EACH


def test_a_model_that_is_too_long_is_stated_by_a_generator():
    start = "visible x[700] : spin\nterm t = "
    products = [f"x[{i}] * x[{j}]" for i in range(1, 701) for j in range(1, i)]
    assert mend_of(built, start + ", ".join(products), "loops, (generators) and edges")
    assert len(built(start + "pairs(x)").free) == len(products)


def test_rows_that_a_rule_cannot_exclude_are_left_out_by_where():
    model = "visible sleep : binary\ngiven mood : binary\nterm t = sleep\n"
    option = mend_of(lambda text: compile_model(text, DATA), model + "require mood == 1", r"use --(\w+)")
    assert compile_model(model, DATA, **{option: "mood=1"}).fit(method="mle", se=False).nobs == 2


def test_what_the_editor_skips_is_checked_by_the_command(command, tmp_path):
    model = "visible x[600] : spin\nterm t = pairs(x), pairs(y)"
    assert [mistake.mend for mistake in outline(model, "m.bm").skipped] == ["run `lpsdsl check`"]
    (tmp_path / "m.bm").write_text(model, encoding="utf-8")
    assert "unknown name `y`" in command("check", tmp_path / "m.bm").err
