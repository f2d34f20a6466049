from lpsdsl.cli.commands.compare import compare as compare
from lpsdsl.cli.commands.residuals import residuals as residuals
from lpsdsl.cli.commands.score import score as score
