"""Each kind of source as a `Table`. `opening` tells which kind a source is."""
