"""Plugin hooks, discovery and look-up by name."""
