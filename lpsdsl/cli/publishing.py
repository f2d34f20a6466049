from lpsdsl.cli.commands.export import export as export
from lpsdsl.cli.commands.report import report as report
