"""Networks for the learner `replay`, beside its own."""
