"""Corpora as Lhotse cuts, their augmentation, and the trials made from them."""
