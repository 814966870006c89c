"""One module for each command, with `configure(parser)` and `run(args)`.

`run` imports what it needs, so that `--help` stays quick, and returns the exit status.
"""
