"""The public Python interface: thin classes over `core`, which check arguments and issue Python warnings."""
