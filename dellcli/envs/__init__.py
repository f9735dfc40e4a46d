"""Games, the environments that run them, and the playing of episodes."""
