from lpsdsl.cli.commands.predict import predict as predict
from lpsdsl.cli.commands.query import query as query
from lpsdsl.cli.commands.sample import sample as sample
