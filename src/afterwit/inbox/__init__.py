"""Questions for a person, and their answers."""
