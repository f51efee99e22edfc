"""Searches a package's public API for crashes, and turns each into a scenario.

    survey -> search -> agents -> finds -> shrinking -> cold confirmation -> one scenario a bug

A runtime makes the survey and supplies the agent, through runtimes/hunting. Everything in this package is shared.
"""
