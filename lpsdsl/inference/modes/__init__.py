"""Sampling from models with several modes: Gibbs chains that also jump, to rows from a fitted stand-in."""

from lpsdsl.inference.modes.fresh import Fresh, cost, fresh_rows

__all__ = ["Fresh", "cost", "fresh_rows"]
