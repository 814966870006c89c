"""`python -m splatscore`."""

from splatscore.cli.main import run_program

raise SystemExit(run_program())
