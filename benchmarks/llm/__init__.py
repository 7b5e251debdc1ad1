"""Benchmarks that call the LLM of your settings. Their requests repeat, so answers can be recorded."""
