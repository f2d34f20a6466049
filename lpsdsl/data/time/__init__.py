"""Rows in time: their units and occasions, their lags, and the clusters that their errors need."""
