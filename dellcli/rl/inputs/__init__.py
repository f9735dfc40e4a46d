"""From frames to what a network reads: the encoder's features, seen through a view."""
