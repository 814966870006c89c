"""From the paths that a user gives to a `Scene`, which has nothing left to decide.

`opening` calls the steps in order, and each runs once:

1. `identify` finds out what the user pointed at.
2. `contents` reads a run's record, and chooses its renders or its checkpoint. It gives a `Source`.
3. `resolve` takes each protocol axis from a flag, the model, the run or the preset.
4. `views` selects the views to score, and `pairing` finds their saved renders.
5. `measure` infers what nothing records: the world frame, antialiasing, the background and the lens.
"""
