"""The trace record, its storage, and readers for logs."""
