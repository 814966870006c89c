"""Many runs at once: `suite` trains and scores them, and `table` finds them in a tree of folders."""
