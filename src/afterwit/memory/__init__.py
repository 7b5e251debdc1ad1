"""Retain, recall, lessons and guidance."""
