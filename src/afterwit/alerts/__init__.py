"""Tells the owner at once when things get worse, and again when that ends."""
