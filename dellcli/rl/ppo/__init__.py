"""Proximal policy optimisation, and the one-layer learner that uses it."""
