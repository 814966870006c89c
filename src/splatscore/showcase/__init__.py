"""The demo: a generated scene, and a tour of the commands on it."""
