"""The programs that survey and call a package, in the column's interpreter, which may be Python 3.8.

They are imported there under the name `_crash_agent`, and use nothing else of the harness.
"""
