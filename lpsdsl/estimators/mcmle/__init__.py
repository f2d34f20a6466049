"""Maximum likelihood by sampling. `search` moves θ, `verdict` judges it, and `information` gives its errors."""
