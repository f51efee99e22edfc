"""Evidence from the stacks of a run that went past a limit."""

from dataclasses import dataclass, replace

from harness.diagnose.live.faults import python_stack_of, with_thread
from harness.diagnose.live.processes import Process
from harness.diagnose.live.record import Record, Thread
from harness.diagnose.live.statements import statements_on
from harness.diagnose.machinery import library_frames
from harness.model.evidence import Evidence, Frame
from harness.model.plan import Scenario
from harness.worker.protocol import Remains


@dataclass(frozen=True)
class _Stuck:
    """A thread's last sample, and the glances at it before that."""

    record: Record
    thread: Thread
    glances: list[Thread]


def with_stuck_thread(evidence: Evidence, processes: list[Process], remains: Remains, scenario: Scenario) -> Evidence:
    threads = [stuck for process in processes for stuck in _threads_of(process)]
    if not threads:
        return evidence
    arch = evidence.arch or ""
    chosen = max(threads, key=lambda stuck: _suspicion(stuck, remains, arch))
    evidence = with_thread(evidence, chosen.record, chosen.thread, remains.started)
    evidence = replace(evidence, sampled_frames=tuple(chosen.record.frames(look, arch) for look in chosen.glances))
    siblings = [stuck for stuck in threads if stuck.record is chosen.record and stuck is not chosen]
    evidence = replace(evidence, other_threads=tuple(_looks(stuck, arch) for stuck in siblings))

    # Python may be waiting in another thread, or in another process, for the one that is stuck.
    others = sorted(threads, key=lambda stuck: (stuck.record.pid != remains.pid, not stuck.thread.is_main))
    caller = next((stuck for stuck in (chosen, *others) if python_stack_of(stuck.thread)), None)
    if caller is None:
        return evidence
    stacks = [python_stack_of(look) for look in caller.glances]
    return replace(
        evidence,
        python_stack=python_stack_of(caller.thread),
        sampled_statements=tuple(statements_on(stack, scenario, evidence.step) for stack in stacks if stack),
    )


def _looks(stuck: _Stuck, arch: str) -> tuple[tuple[Frame, ...], ...]:
    return tuple(stuck.record.frames(look, arch) for look in (stuck.thread, *stuck.glances))


def _threads_of(process: Process) -> list[_Stuck]:
    record = process.recorded
    if record is None or record.signal or all(thread.is_glance for thread in record.threads):
        if process.watched is None:
            return []
        record = replace(process.watched.layout, threads=process.watched.threads_in_role("sample"))
    looks: dict[int, list[Thread]] = {}
    for thread in record.threads:
        looks.setdefault(thread.id, []).append(thread)
    return [_Stuck(record, last, glances) for *glances, last in looks.values()]


def _suspicion(stuck: _Stuck, remains: Remains, arch: str) -> tuple[int, ...]:
    """Idle pool threads are in a library too, so one that runs or that Python knows is preferred to them."""
    thread = stuck.thread
    frames = library_frames(stuck.record.frames(thread, arch))
    is_running = thread.id in (remains.running_threads or ())
    is_in_jni = any((frame.symbol or "").startswith("Java_") for frame in frames)
    is_known = thread.is_main or bool(thread.python_stack) or stuck.record.jvm_directory is not None
    counts = bool(frames) and (is_running or is_known or is_in_jni)
    is_scenario = stuck.record.pid == remains.pid
    return (
        counts,
        is_in_jni,
        counts and is_scenario,
        counts and is_running and not is_scenario,
        not counts and is_scenario and bool(python_stack_of(thread)),
        stuck.record.pid,  # a wrapper only waits for the newer process
        counts and thread.is_main,
        counts and is_running,
        thread.is_main,
        -thread.id,
    )
