"""What an agent shows to people, and makes of their screenshots."""
