"""The agent in a loop that somebody else runs: it follows the game, and plays it or learns it."""
