"""The comparer's model-written data, and its tuning."""
