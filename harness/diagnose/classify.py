"""Evidence to failure, for live runs and pasted logs alike. Pure."""

from collections import defaultdict
from itertools import pairwise

from harness.diagnose import instructions, messages, rules
from harness.diagnose.machinery import SYSTEM_MODULES
from harness.diagnose.names import stable_message, stable_module, stable_symbol
from harness.diagnose.signature import blamed_frames, frames_signature
from harness.model.evidence import Evidence, Frame
from harness.model.results import Failure
from harness.model.text import one_line
from harness.model.vocabulary import LOADER_CAUSES, Cause, Outcome

_ACCESSES = {"execute": "a jump to code", None: "an access"}
# For these, the message tells bugs apart where the frames do not.
_TOLD_BY_MESSAGE = (Cause.CHECK_FAILURE, Cause.UNCAUGHT_EXCEPTION, Cause.ABORT)


def classify(evidence: Evidence) -> Failure:
    cause, explanation, about = _explain(evidence)
    blamed = blamed_frames(evidence, cause)
    if cause in LOADER_CAUSES:
        blamed = [Frame(about.get("module"), symbol=about.get("symbol"))]
        where = " needs ".join(filter(None, [stable_module(about.get("module", "")), about.get("symbol")]))
        signature = f"{cause}: {where or evidence.activity}"
    else:
        signature = _signature(evidence, cause, blamed, about.get("gist", ""))
    culprit = blamed[0] if blamed else Frame(about.get("module"), symbol=about.get("symbol"))
    return Failure(
        evidence.outcome,
        signal=evidence.signal,
        cause=cause,
        phase=evidence.phase,
        step=evidence.step,
        module=culprit.module,
        symbol=culprit.symbol,
        signature=one_line(signature, 400).rstrip(": "),
        explanation=one_line(explanation, 800),
        output=evidence.output,
        frames=evidence.frames,
        thread=evidence.thread,
        python_stack=evidence.python_stack,
        registers=evidence.registers,
        crash_log=evidence.crash_log,
    )


def _explain(evidence: Evidence) -> tuple[Cause | None, str, dict[str, str]]:
    """The cause, the sentence, and what a message named."""
    instruction = None
    if evidence.instruction and "raised" not in evidence.marks:
        instruction = instructions.decode(evidence.instruction, evidence.arch)
    elif evidence.mnemonic:
        instruction = instructions.from_disassembly(evidence.mnemonic)
    facts = rules.facts_of(evidence, instruction)
    words = {
        "signal": evidence.signal,
        "address": f"{evidence.address or 0:#x}",
        "access": _ACCESSES.get(evidence.access, evidence.access),
        "unloaded": evidence.unloaded,
        "instruction": instruction and instruction.text,
        "extension": instruction and instruction.extension,
        "detail": evidence.detail,
    }
    message = _message(evidence)
    about = message.fields if message else {}
    for rule in rules.OVERRIDING_RULES:
        if rule.fits(evidence.signal, facts):
            return rule.cause, rule.says.format_map(words), about
    if message:
        unnamed = defaultdict(lambda: "(not shown)", {"what": "", "module": "a library"})
        sentence = message.message.says.format_map(unnamed | about).removesuffix(": (not shown)")
        if message.message.cause in LOADER_CAUSES and (requester := about.get("requester", evidence.requester)):
            sentence += f"; {requester} asked for it" * (requester != about.get("module"))
        return message.message.cause, sentence, about
    if evidence.outcome is not Outcome.CRASH:
        return Cause.UNKNOWN if evidence.outcome is Outcome.LOAD_ERROR else None, evidence.detail, {}
    rule = next(rule for rule in rules.RULES if rule.fits(evidence.signal, facts))
    return rule.cause, "; ".join(filter(None, [rule.says.format_map(words), evidence.detail])), {}


def _message(evidence: Evidence) -> messages.Match | None:
    if not evidence.last_words:
        return None
    table = messages.LOADER_MESSAGES if evidence.outcome is Outcome.LOAD_ERROR else messages.DEATH_MESSAGES
    aborted_by_library = any(
        frame.symbol == "abort" and caller.module and not SYSTEM_MODULES.fullmatch(caller.module)
        for frame, caller in pairwise(evidence.frames)
    )
    found = messages.search(evidence.last_words, table)
    return next((match for match in found if not (match.message.from_libc and aborted_by_library)), None)


def _signature(evidence: Evidence, cause: Cause | None, blamed: list[Frame], gist: str) -> str:
    unexplained = cause in (Cause.UNKNOWN, Cause.KILLED) and evidence.signal
    head = f"{cause} {evidence.signal}" if unexplained else str(cause or evidence.outcome)
    if cause is Cause.UNCAUGHT_EXCEPTION:
        gist = stable_symbol(gist)
    if where := frames_signature(blamed, evidence.outcome, cause):
        head += f" in {where}"
        only_a_module = where == stable_module(blamed[0].module or "")
        if not (gist and cause in _TOLD_BY_MESSAGE) and not only_a_module:
            return head
    return f"{head}: {stable_message(gist) if gist else evidence.activity}"
