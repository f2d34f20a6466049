"""The work behind both front doors, the public classes and the command line. None of it is public.

Options arrive checked, and warnings are returned with the result: nothing here warns or prints.
"""
