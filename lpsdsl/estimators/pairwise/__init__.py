"""The pseudo-likelihood of a pairwise model, as one logistic regression of each variable on the others.

`regressions` alone passes over the rows. On it rest IsingFit's lassos (`nodewise`), the risk of many-levelled variables
in tiles (`centred`), and through `logistic` those of an Ising network (`risk`) and of a kinetic one (`kinetic`).
Scored variables have regressions of their own (`ordinal`).
"""
