"""Pretraining encoders and mappers."""
