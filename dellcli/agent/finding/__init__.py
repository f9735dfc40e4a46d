"""Finding the game's screen in a picture from another console, and its levels in that console's colours."""
