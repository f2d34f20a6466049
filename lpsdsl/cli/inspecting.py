from lpsdsl.cli.commands.check import check as check
from lpsdsl.cli.commands.init import init as init
from lpsdsl.cli.commands.show import show as show
