"""The stream benchmark: one environment, games that change unannounced, and points counted while it learns."""
