"""Keyword graphs and the searches over them."""
