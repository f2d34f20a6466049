"""The commands, as `lpsdsl --help` lists them."""

from __future__ import annotations

from typing import Any

from typer.core import TyperGroup

# A command is the function of its name in cli/commands/NAME.py. Its example also ends its own help.
COMMANDS = {
    "Write and fit a model": {
        "init": "data.csv",
        "check": "model.bm data.csv",
        "show": "model.bm data.csv --latex",
        "fit": "model.bm data.csv -o fit.json",
        "lsp": "--stdio",
    },
    "Judge a fit": {
        "score": "fit.json test.csv",
        "residuals": "fit.json data.csv",
        "compare": "model.bm --data data.csv --set K=1..5",
    },
    "Ask it questions": {
        "query": "fit.json sleep --given worry=1",
        "classes": "fit.json",
        "predict": "fit.json gaps.csv -o filled.csv",
        "entropy": "fit.json --temperatures 0.5,1,2",
        "sample": "fit.json -n 1000 -o rows.csv",
    },
    "Study a network": {
        "centrality": "fit.json data.csv",
        "contrast": "model.bm data.csv --by group --permutations 1000",
    },
    "Publish it": {
        "plot": "fit.json -o network.pdf --data data.csv",
        "report": "fit.json data.csv -o report.html",
        "export": "fit.json --to csv -o weights.csv",
    },
}


class Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, examples in COMMANDS.items():
            with formatter.section(heading):
                for name, example in examples.items():
                    formatter.write(f"  {name:<12}{self.commands[name].get_short_help_str(limit=200)}\n")
                    formatter.write(f"  {'':<12}  lpsdsl {name} {example}\n")
