"""Looks for the conditions under which a scenario that passes will crash."""
