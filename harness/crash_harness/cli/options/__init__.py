"""The commands, with one module for each job that `--help` lists.

A command's flags stand beside the typed record that its function gets, and a field has the name of its flag's `dest`.
All of this text is also docs/reference/commands.md, so run `make docs` after a change.
"""

from crash_harness.cli.options import finding, gating, investigating, setting_up

JOBS = (gating.JOB, finding.JOB, investigating.JOB, setting_up.JOB)
COMMANDS = tuple(command for job in JOBS for command in job.commands)
