"""One `run_*` function for each command. Its docstring is the command's help text.

Numerical libraries are imported inside the functions, so that `--help` and an unchanged `index` start fast.
"""
