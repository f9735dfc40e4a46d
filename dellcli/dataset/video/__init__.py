"""From gameplay videos to datasets, with rewards read off the screen."""
