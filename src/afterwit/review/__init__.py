"""Judges a whole run afterwards, gathers like faults, and turns each kind into one question."""
