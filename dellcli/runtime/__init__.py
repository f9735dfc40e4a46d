"""Cores, devices, seeds and progress bars."""
