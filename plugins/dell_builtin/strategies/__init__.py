"""The ways of remembering that the rivals add to one shared network."""
