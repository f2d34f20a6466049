"""lpsdsl fit."""

from lpsdsl.cli.commands.fit import fit as fit
