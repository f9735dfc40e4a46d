"""Agents: choosing their parts, building them, storing them and running them."""
