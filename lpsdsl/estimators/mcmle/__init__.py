"""Maximum likelihood by sampling.

`first_order` and `newton` move θ, `verdict` judges it, and `information` gives its errors.
"""
