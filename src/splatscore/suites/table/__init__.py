"""The `table` command. It scores the runs that `discovery` finds, and gives their scores to `ranking`."""
