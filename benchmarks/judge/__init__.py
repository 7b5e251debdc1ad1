"""The judge: the data that it is tuned on, the tuning, and its scores."""
