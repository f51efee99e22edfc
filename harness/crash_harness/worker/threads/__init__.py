"""Runs Python steps, C calls and pytest tests in several threads at once, for `stress: threads`."""
