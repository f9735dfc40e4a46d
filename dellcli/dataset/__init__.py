"""Pretraining datasets: the folder format, and the ways to fill it."""
