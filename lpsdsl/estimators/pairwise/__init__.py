"""The pseudo-likelihood of a pairwise model, as one logistic regression of each variable on the others.

`regressions` alone passes over the rows. On it rest the risk of an Ising network (`risk`), that of many-levelled
variables in tiles (`centred`), and IsingFit's lassos (`nodewise`).
Scored variables have regressions of their own (`ordinal`).
"""
