"""Batches, prompts, losses and the loops that fit the network, the verifier and the fusion."""
