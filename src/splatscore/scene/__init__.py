"""From the paths that a user gives to a `Scene`, which has nothing left to decide."""
