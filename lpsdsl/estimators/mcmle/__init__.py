"""Maximum likelihood by sampling.

`first_order` and `newton` move θ, `convergence` checks it, and `information` gives its errors.
"""
