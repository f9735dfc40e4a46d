"""An agent for a small device: writing one, and playing it without torch."""
