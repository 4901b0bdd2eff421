"""The networks: front end, prompted Conformer, verifier, and their export."""
