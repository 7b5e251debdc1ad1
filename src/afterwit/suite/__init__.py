"""Tests made from settled faults, and running them on the app."""
