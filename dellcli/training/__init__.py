"""Pretraining, and one lesson."""
