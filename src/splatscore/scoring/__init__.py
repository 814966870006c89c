"""The loop that scores a scene view by view, and its extensions."""
