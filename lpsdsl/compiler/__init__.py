"""Structure → numpy kernels.

Arrays put the rows last, so that one column, field or move is contiguous.
"""
