"""A file for each section of `lpsdsl --help`. A command is a function of its name."""
