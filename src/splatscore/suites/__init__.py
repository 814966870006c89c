"""The parts of `suite`: planning cells, running their stages, and summing them up."""
