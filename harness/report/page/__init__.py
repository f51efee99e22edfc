"""index.html: the results as data, and a script that shows them as text. It needs no network."""

import base64
import hashlib
import html
import json
from importlib.resources import files
from string import Template
from typing import Any

from harness.judge.gate import Decision
from harness.judge.statistics import describe_rate
from harness.model.results import Cell, Column, Failure
from harness.model.text import one_line, printable
from harness.report import wording

# Past this many failing cells, worst first, the page keeps only the ends of stacks and output.
_CELLS_IN_FULL = 300
_SHORT_STACK, _SHORT_OUTPUT = 12, 600


def render_page(decision: Decision) -> str:
    results, labels = decision.results, wording.column_labels(decision.results)
    columns = {column.key: column for column in results.environments}
    infos = {info.name: info for info in results.scenarios}
    failing = sorted((cell for cell in results.cells if cell.failures), key=lambda cell: cell.verdict.rank)
    in_full = {cell.key for cell in failing[:_CELLS_IN_FULL]}
    data = {
        "columns": [
            {"label": label, "facts": _column(columns.get(key) or Column(*key))} for key, label in labels.items()
        ],
        "rows": [
            {
                "name": printable(name),
                "title": printable(info.title) if (info := infos.get(name)) else "",
                "issue": printable(info.issue or "") if info else "",
                "tags": list(map(printable, info.tags)) if info else [],
                "steps": list(map(printable, info.steps)) if info else [],
                "cells": [_cell(cell, cell.key in in_full) if (cell := row.get(key)) else None for key in labels],
            }
            for name, row in wording.rows(results).items()
        ],
    }
    template, style, script = (
        files(__name__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.css", "page.js")
    )
    origin = wording.origin_text(results)
    return Template(template).substitute(
        state=decision.code.name.lower(),
        headline=html.escape(decision.headline),
        tally=html.escape(decision.tally + (f". {origin}." if origin else "")),
        reasons="".join(f"<li>{html.escape(one_line(line))}</li>" for line in (*decision.gaps, *decision.notes)),
        style=style,
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c").replace(">", "\\u003e"),
    )


def _facts(**facts: object) -> list[list[str]]:
    return [[label.replace("_", " "), printable(str(text))] for label, text in facts.items() if text]


def _column(column: Column) -> list[list[str]]:
    libraries = [f"{name} {f.version or ''}\n{f.path}\nSHA-256 {f.sha256}" for name, f in column.libraries.items()]
    return _facts(
        Platform=column.platform,
        CPU=column.cpu and column.cpu + " (emulated)" * column.emulated,
        Python=column.interpreter,
        Processes_watched_by=column.watch
        and " ".join(filter(None, [column.watch, column.watch_reason and f"({column.watch_reason})"])),
        Local_packages="\n".join(f"{name}\nSHA-256 {digest}" for name, digest in column.local_packages.items()),
        Libraries="\n".join(libraries),
        Variables="\n".join(f"{name}={value}" for name, value in column.env.items()),
        Packages=", ".join(f"{name} {version}" for name, version in sorted(column.packages.items())),
    )


def _cell(cell: Cell, in_full: bool) -> dict[str, Any]:
    leading = wording.leading_failure(cell)
    cold = cell.cold_check.failures if cell.cold_check and not cell.cold_check.snapshot_hid_it else ()
    return {
        "verdict": cell.verdict,
        "text": wording.cell_text(cell),
        "cause": (leading and leading.cause) or "",
        "facts": _facts(
            Rate=describe_rate(cell),
            Note="\n".join(filter(None, [cell.note, *cell.remarks])),
            Expected_because=cell.reason,
            Cold=wording.cold_text(cell),
        ),
        "rerun": printable(cell.rerun or ""),
        "failures": [_failure(failure, in_full) for failure in cell.failures],
        "cold": [_failure(failure, in_full) for failure in cold],
    }


def _failure(failure: Failure, in_full: bool) -> dict[str, Any]:
    frames = failure.frames if in_full else failure.frames[:_SHORT_STACK]
    return {
        "headline": wording.headline(failure),
        "signature": printable(failure.signature),
        "explanation": printable(failure.explanation),
        "count": failure.count,
        "step": failure.step,
        "atExit": failure.phase == "exit",
        "facts": _facts(
            Signature=failure.signature,
            Weak_evidence=wording.weakness_text(failure),
            In=wording.process_text(failure),
            Thread=failure.thread,
        ),
        "blocks": _facts(
            Frames="\n".join(f"#{index} {wording.frame_text(frame)}" for index, frame in enumerate(frames)),
            Java_stack="\n".join(failure.managed_stack),
            Python_stack="\n".join(failure.python_stack),
            Output=failure.output if in_full else failure.output[-_SHORT_OUTPUT:],
            Registers=in_full and "  ".join(f"{name}={value}" for name, value in failure.registers.items()),
            JVM_crash_log=in_full and failure.crash_log,
        ),
    }
