"""The checker `refs`, which finds the objects whose reference counts fall or rise with each run of some code.

drifts.py is the core. It and the modules that it imports need only the standard library.
steps.py and tests.py apply the core to a scenario and to pytest, and report.py tells the harness.
"""
