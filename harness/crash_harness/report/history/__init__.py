"""Presents a history of runs as terminal text, a CI summary, JSON and an HTML page."""
