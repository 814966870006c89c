"""What the commands that analyse scores share: reading them from anywhere, and checking that they go together."""
