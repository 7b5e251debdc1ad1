"""Other programs that a bank can be filled from, or joined to."""
