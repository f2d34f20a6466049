"""Markov chains over the open cells of rows.

A `Move` changes a `ChainState` and leaves q^β as it is. `Chains` runs moves in turn, `settle` chooses them and says
when the chains have mixed, and `anneal` and `bridge` estimate log Z. States are (variables, chains).
"""
