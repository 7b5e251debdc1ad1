"""Checks a draft before it leaves: local checks, then a reviewer and a reviser."""
