"""The `sprites` encoder: engineered perception for the policy, and the VAE's latent for the mapper."""
