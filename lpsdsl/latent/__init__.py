"""What is particular to hidden variables: mixtures of independent blocks, and the relabelling of hidden states."""
