"""The benchmark, and the other experiments that measure an agent."""
