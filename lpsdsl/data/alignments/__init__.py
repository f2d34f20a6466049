"""Multiple sequence alignments: each column is a variable, and each sequence a row."""
