"""The former name of `table_text`."""

from splatscore.reporting.table_text import *  # noqa: F403
