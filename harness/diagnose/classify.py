"""Evidence to failure, for live runs and pasted logs alike. Pure."""

from collections import defaultdict
from itertools import pairwise

from harness.diagnose import instructions, messages, rules
from harness.diagnose.blame import blamed_frames
from harness.diagnose.identity.build import identify
from harness.diagnose.identity.former import former_signature
from harness.diagnose.identity.signature import signature_of
from harness.diagnose.machinery import SYSTEM_MODULES
from harness.model.evidence import Evidence, Frame
from harness.model.results import Failure
from harness.model.text import one_line
from harness.model.vocabulary import LOADER_CAUSES, Cause, Outcome

_ACCESSES = {"execute": "a jump to code", None: "an access"}


def classify(evidence: Evidence) -> Failure:
    cause, explanation, said = _explain(evidence)
    named_in_message = Frame(said.get("module"), symbol=said.get("symbol"))
    blamed = [named_in_message] if cause in LOADER_CAUSES else blamed_frames(evidence, cause)
    culprit = blamed[0] if blamed else named_in_message
    identity = identify(evidence, cause, said)
    signature = signature_of(identity)
    former = one_line(former_signature(evidence, cause, blamed, said.get("gist", "")), 400).rstrip(": ")
    return Failure(
        evidence.outcome,
        signal=evidence.signal,
        cause=cause,
        phase=evidence.phase,
        step=evidence.step,
        module=culprit.module,
        symbol=culprit.symbol,
        signature=signature,
        explanation=one_line(explanation, 800),
        output=evidence.output,
        frames=evidence.frames,
        thread=evidence.thread,
        python_stack=evidence.python_stack,
        registers=evidence.registers,
        crash_log=evidence.crash_log,
        process=evidence.process,
        managed_stack=evidence.managed_stack,
        identity=identity,
        former_signature=former if former != signature and evidence.outcome is not Outcome.ERROR else None,
    )


def _explain(evidence: Evidence) -> tuple[Cause | None, str, dict[str, str]]:
    """The cause, the sentence, and what a message named."""
    if evidence.outcome is Outcome.ERROR:
        return None, evidence.detail, {}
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
        "last_line": evidence.last_line,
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
        if evidence.sequel:
            sentence += f"; {evidence.detail}"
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
