"""Resumes as files: model-written people and layouts, the code that renders them, and the reader's fitting."""
