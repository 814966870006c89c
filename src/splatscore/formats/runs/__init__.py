"""What each trainer leaves on disk."""
