"""The `poses` command: scoring an estimated camera trajectory against the ground truth."""
