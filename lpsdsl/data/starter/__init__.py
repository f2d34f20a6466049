"""The first model that `lpsdsl init` writes for a table."""
