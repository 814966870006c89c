"""The commands that analyse scores, with the code that reads scores and checks that they are comparable."""
