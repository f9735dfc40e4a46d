"""The encoder `sprite-net`: a small convolutional network that is taught to mark sprites, the player and motion."""
