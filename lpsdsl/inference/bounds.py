"""A name of `log_sums`, where other packages import it."""

from lpsdsl.inference.log_sums import log_z_bounds

__all__ = ["log_z_bounds"]
