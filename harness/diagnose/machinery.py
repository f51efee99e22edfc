"""Frames that are never to blame: they report, allocate, copy or dispatch on behalf of the code that is."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from harness.diagnose.names import stable_symbol
from harness.model.evidence import Frame

JAVA = "[java]"


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Where native code was entered from. A signature stops here.
_HOST_MODULES = _any(
    r"(lib)?python[\d.]*[dmt]?(\.(so|dylib|dll|exe).*)?|Python\d?|org\.python\.python",
    r"libffi\b.*|_cffi_backend\..*|_ctypes\..*",
    r"(lib)?(jvm|jli|java)(\.(so|dylib|dll|exe))?|\[java\]",
)
SYSTEM_MODULES = _any(
    r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|c\+\+abi|unwind|objc)([-.].*)?",
    r"ld(-linux|-musl|-\d|64|\.so).*|\[vdso\]|linux-vdso.*",
    r"libsystem_.*|libSystem\..*|(lib)?dyld(\.dylib)?|libdispatch\.dylib|commpage.*",
    r"(?i:(ntdll|kernel32|kernelbase|ucrtbase|msvcrt|msvc[pr]\d+|vcruntime\w+)\.dll)",
    r"lib(asan|tsan|ubsan|clang_rt|jemalloc|tcmalloc\w*|mimalloc|crash_recorder)\b.*",
)
_HOST_SYMBOLS = _any(r"_?Py(?!Array|UFunc|Init)[A-Z_]\w+|ffi_call\w*|_ctypes_callproc|cdata_call|_?start")

ALLOCATOR = _any(
    r"(__GI_)?(__libc_|__interceptor_|wrap_|je_|tc_|mi_)?(malloc|calloc|realloc|c?free|memalign|posix_memalign)",
    r"aligned_alloc|_int_(malloc|free|realloc)\w*|malloc_(consolidate|printerr|v?report|zone_\w+)|unlink_chunk",
    r"munmap_chunk|sysmalloc|tcache_\w+|(nanov2|tiny|small|szone)_\w+|free_(tiny|small|list_checksum_botch)",
    r"operator (new|delete)(\[\])?",
)
ASSERTION = _any(
    r"(__GI_)?__assert(_fail\w*|_rtn)?|std::__glibcxx_assert_fail|ggml_abort",
    r".*\b(LogMessage\w*|LogFinisher|ArrowLog|CerrLog|FatalMessage|RayLog|log_internal|raw_log\w*_internal)::.*",
    r".*::DieWithMessage|.*::InvalidValueOrDie|google::\w+_fail",
)
THROW = _any(
    r"__cxa_(re)?throw|__cxa_call_(terminate|unexpected)|__clang_call_terminate|std::_?_?terminate",
    r"__gnu_cxx::__verbose_terminate_handler|__cxxabiv1::.*|demangling_terminate_handler|std::__throw_\w+",
    r"std::rethrow_exception",
)
_OTHER_SYMBOLS = _any(
    r"(__GI_)?_*(abort|raise|gsignal|kill|pthread_kill\w*|libc_message\w*|libc_fatal|fortify_fail\w*)|abort_message",
    r"(__GI_)?_*(stack_)?chk_fail\w*|_sigtramp|__restore_rt|killpg|faulthandler_\w+|.*(Failure|Fatal)SignalHandler",
    r"(__GI_|__interceptor_|wrap_|__asan_|_platform_)?_*(mem(cpy|move|set|cmp|chr)|bzero)([_$].*)?",
    r"(__GI_|__interceptor_|wrap_|_platform_)?_*str(n?len|n?cpy|n?cmp|n?cat|r?chr|dup)(_(sse|avx|evex|chk).*|\$.*)?",
    r"std::(basic_string|string|char_traits|random_device)::.*|std::\(anonymous namespace\)::__x86_\w+",
    r"_Unwind_\w+|__gxx_personality_v0|__cxa_\w+|__(asan|sanitizer|tsan|ubsan)(::|_).*",
    r"__GI_\w+|__libc_\w+|_*pthread_(once|mutex|cond)\w*|__run_exit_handlers|start_thread|_*clone3?",
    r"_dl_\w+|call_init|dl_open_worker\w*",
    r"(core|std)::panicking::.*|std::sys\w*::.*|std::process::abort|rust_(begin_unwind|panic\w*)|__rust_\w+",
    r"os::(abort|die)|VMError::.*|JVM_handle_\w+_signal|tsl::CurrentStackTrace|.*::PrintBacktrace",
)


def is_named(frame: Frame, pattern: re.Pattern[str]) -> bool:
    return bool(frame.symbol and pattern.fullmatch(stable_symbol(frame.symbol)))


def is_host(frame: Frame) -> bool:
    return bool(_HOST_MODULES.fullmatch(frame.module)) if frame.module else is_named(frame, _HOST_SYMBOLS)


@lru_cache(maxsize=4096)
def is_machinery(frame: Frame) -> bool:
    """A frame that nothing is known about cannot be blamed either."""
    if not (frame.module or frame.symbol) or is_host(frame) or SYSTEM_MODULES.fullmatch(frame.module or ""):
        return True
    return frame.symbol == "_start" or any(is_named(frame, p) for p in (ALLOCATOR, ASSERTION, THROW, _OTHER_SYMBOLS))


def above_the_library(frames: Sequence[Frame]) -> list[Frame]:
    """The machinery that the blamed code had called."""
    return list(takewhile(lambda frame: is_machinery(frame) and not is_host(frame), frames))


def library_frames(frames: Sequence[Frame]) -> list[Frame]:
    """From the first frame that is not machinery, out to `main` or to where the interpreter or VM called it."""
    first = next((index for index, frame in enumerate(frames) if not is_machinery(frame)), len(frames))
    last = next((index for index, frame in enumerate(frames) if frame.symbol == "main"), len(frames))
    inside = takewhile(lambda frame: not is_host(frame), frames[first : last + 1])
    return [frame for frame in inside if not is_machinery(frame)]
