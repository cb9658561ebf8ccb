"""The two papers' own models, and the experiments that reproduce their results."""
