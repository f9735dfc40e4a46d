"""Playing a stored policy, in NumPy and Numba. Nothing here imports torch, the emulator or the registry."""
