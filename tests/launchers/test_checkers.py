"""guard, asan and valgrind, on a specimen library whose misuse of the heap passes without them."""

import json
import re
import sys

import pytest

from crash_harness.execute.interpreters import find_python
from tests.support import ROOT, linux_only, need, need_python, python_scenario, shell_scenario, x86_linux_only

pytestmark = linux_only

SOURCE = (ROOT / "native/specimens/heap.c").read_text()
SENTENCES = {
    "write_past": "write of 8 bytes, 0 past a block of 8",
    "read_freed": "read of 8 bytes, 16 into a freed block of 72",
    "free_twice": "a second free of a block of 8",
}


def line_of(text):
    return next(number for number, line in enumerate(SOURCE.splitlines(), 1) if text in line)


def calls(*functions, **keys):
    steps = [{"call": each} if isinstance(each, str) else {"call": each[0], "args": each[1]} for each in functions]
    return json.dumps({**keys, "steps": [{"load": "heap"}, *steps, {"python": "pass"}]})


def build(project, name, *flags):
    project.compile(name, SOURCE, "-g", "-O1", f"-I{ROOT}/native/specimens", *flags)
    return {"heap": name}


def configure(project, **environments):
    library = {"path": "libheap.so", "header": ROOT / "native/specimens/heap.h"}
    project.config(libraries={"heap": library}, environments=environments)


@pytest.fixture
def heap(project):
    build(project, "libheap.so")
    configure(project)
    return project


@x86_linux_only
def test_all_three_give_one_answer_and_leave_sound_code_alone(heap):
    need("valgrind")
    asan = {"checker": "asan", "libraries": build(heap, "libasan-heap.so", "-fsanitize=address")}
    configure(heap, guard={"checker": "guard"}, asan=asan, valgrind={"checker": "Valgrind"})
    heap.scenarios(**{name: calls(name) for name in (*SENTENCES, "sound")})
    printed = heap.harness("run", "-n", 2, code=1).text
    cells = heap.cells()
    for column in ("guard", "asan", "valgrind"):
        assert cells["sound", column]["outcome"] == "pass"
        for name, sentence in SENTENCES.items():
            (failure,) = cells[name, column]["failures"]
            assert (failure["cause"], failure["explanation"], failure["step"]) == ("heap-corruption", sentence, 2)
            assert failure["signature"] == cells[name, "guard"]["failures"][0]["signature"]
            assert "make" in [frame["symbol"] for frame in failure["allocated_at"][:3]]
            assert ("drop" in [frame["symbol"] for frame in failure.get("freed_at", ())]) == (name != "write_past")
        assert cells["write_past", column]["failures"][0]["line"] == line_of("void store(")
    for text in (printed, heap.read("reports/latest/summary.md"), heap.read("reports/latest/junit.xml")):
        assert re.search(rf"at [\w-]*heap\.so\.c:{line_of('void drop(')}\b", text.partition("freed ")[2]), text
    assert "Allocated at" in heap.read("reports/latest/index.html")
    heap.assert_nothing_is_left()


@x86_linux_only
@pytest.mark.parametrize("tool", ["asan", "valgrind"])
def test_a_pasted_log_gives_the_same_answer_and_matches_the_live_run(heap, tool):
    need("valgrind")
    heap.scenarios(**{name: calls(name) for name in SENTENCES})
    heap.harness("run", "--checker", "guard", code=1)
    for name, sentence in SENTENCES.items():
        flags = ["-fsanitize=address"] if tool == "asan" else []
        source = f"{SOURCE}\nint main(void) {{ {name}(); }}"
        program = heap.program(name, source, "-g", f"-I{ROOT}/native/specimens", *flags)
        log = heap.shell(*([] if flags else ["valgrind"]), program).err
        (crash,) = heap.harness("triage", "-", "--json", "--against", "reports/latest", stdin=log).json["crashes"]
        assert (crash["cause"], crash["explanation"], crash["matches"]) == ("heap-corruption", sentence, [name])
        assert crash["allocated_at"][1]["line"] == line_of("*make(")


def test_without_a_checker_a_read_past_a_block_passes(heap):
    """A read, since a write would damage the allocator's own data, and then the outcome is luck."""
    heap.scenarios(one=calls("read_past"))
    assert "1 ok" in heap.harness("run").out
    heap.harness("run", "--checker", "guard", code=1)


def test_a_write_into_padding_is_put_down_to_its_step_or_found_at_exit(heap):
    at_exit = f"import atexit, ctypes; atexit.register(ctypes.CDLL('{heap.path}/libheap.so').write_padding)"
    heap.scenarios(past=calls("write_padding"), before=calls("write_before"), last=python_scenario(at_exit))
    heap.harness("run", "--checker", "guard", code=1)
    seen = {name: heap.cells()[name]["failures"][0] for name in ("past", "before", "last")}
    assert {name: (each.get("step"), each["explanation"].partition(";")[0]) for name, each in seen.items()} == {
        "past": (2, "write of 8 bytes, 0 past a block of 24"),
        "before": (2, "write of 8 bytes, 8 before a block of 8"),
        "last": (None, "write of 8 bytes, 0 past a block of 24"),
    }
    assert heap.cells()["past"]["rerun"].endswith(" --checker guard")


def test_a_site_that_hoards_blocks_is_reported_and_starves_no_other(heap):
    heap.scenarios(hoards=calls(("hoard", 200_000), "read_past"))
    assert "left some of the libraries' own blocks unguarded" in heap.harness("run", "--checker", "guard", code=1).text
    assert heap.diagnoses()["hoards"] == [("SIGSEGV", "heap-corruption", "read_past")]


def test_python_objects_that_went_unguarded_are_told_apart_from_a_librarys_blocks(heap):
    steps = [{"load": "heap"}, {"python": "kept = [str(number) for number in range(100_000)]"}, {"call": "read_past"}]
    heap.scenarios(objects=json.dumps({"steps": steps}))
    heap.harness("run", "--checker", "guard", "--repeat", 2, code=1)
    [note] = heap.cells()["objects"]["remarks"]
    assert "some Python objects unguarded, but none of the libraries' own blocks" in note
    assert heap.diagnoses()["objects"] == [("SIGSEGV", "heap-corruption", "read_past")]


def test_an_unchecked_heap_crash_ends_with_the_command_that_finds_its_origin(heap):
    expect = {"when": {"checker": "guard"}, "symbol": "drop"}
    heap.scenarios(twice=calls("free_twice", expect=expect))
    lines = heap.harness("run", code=1).out.partition("\nBLOCKED")[0].split("\n")
    command = next(filter(None, reversed(lines))).strip()
    assert command.endswith("--checker guard")
    assert "1 known" in heap.shell("sh", "-c", command, code=0).out


@x86_linux_only
def test_ubsan_and_tsan_reports_are_findings_and_a_missing_runtime_names_the_key(heap):
    configure(
        heap,
        ubsan={"libraries": build(heap, "libub.so", "-fsanitize=undefined"), "only": "overflows"},
        tsan={"libraries": build(heap, "libt.so", "-fsanitize=thread"), "only": "races", "checker": "asan"},
        forgot={"libraries": build(heap, "liba.so", "-fsanitize=address"), "only": "sound"},
    )
    heap.scenarios(overflows=calls(("overflow_integer", 1)), races=calls("race"), sound=calls("sound"))
    heap.harness("run", code=1)
    assert heap.diagnoses()["overflows"] == [(None, "check-failure", "overflow_integer")]
    assert heap.cells()["overflows"]["failures"][0]["step"] == 2
    assert heap.diagnoses()["races"] == [(None, "check-failure", "raise_shared")]
    assert "`checker: asan`" in heap.cells()["sound"]["failures"][0]["explanation"]


def test_a_program_is_checked_behind_a_shell(heap):
    heap.program("leaks", f"{SOURCE}\nint main(void) {{ read_freed(); }}", f"-I{ROOT}/native/specimens")
    failure = heap.run_one("steps: [{run: [sh, -c, '${here}/../leaks; true']}]", "--checker", "guard", code=1)
    assert (failure["process"], failure["symbol"], failure["cause"]) == ("leaks", "read_freed", "heap-corruption")


def test_guard_covers_a_jni_library_and_the_jvms_direct_buffers(codec):
    load = "import specimen.Codec; Codec.extractAndLoad();"
    fill = "Codec.fill(java.nio.ByteBuffer.allocateDirect(%d), %d);"
    cases = {"fits": (16, 16), "far": (16, 17), "padding": (24, 25)}
    for name, sizes in cases.items():
        codec.scenarios(**{name: json.dumps({"steps": [{"java": code} for code in (load, fill % sizes, "int x;")]})})
    codec.harness("run", "--checker", "guard", "-n", 2, code=1)
    assert codec.diagnoses()["fits"] == "pass"
    assert codec.diagnoses()["far"] == [("SIGSEGV", "heap-corruption", "Java_specimen_Codec_fill")]
    failure = codec.cells()["padding"]["failures"][0]
    assert (failure["step"], failure["explanation"].partition(";")[0]) == (2, "write of 1 byte, 0 past a block of 24")


@x86_linux_only
def test_guard_covers_pythons_objects_in_a_real_package(project):
    need_python("3.11")
    columns = {version: {"packages": f"multidict=={version}", "python": "3.11"} for version in ("6.6.1", "6.6.2")}
    project.config(environments=columns)
    code = """
        from multidict import MultiDict
        table = MultiDict()
        for number in range(300):
            if number >= 10:
                del table[f"key {number - 5}"]
            table.add(f"key {number}", bytearray(8))
        list(table.items())
        """
    project.scenarios(shrinks=python_scenario(code, repeat=5))
    project.harness("run", "--checker", "guard", code=1)
    cells = project.cells()
    assert [cells["shrinks", version]["failed"] for version in columns] == [5, 0]
    assert "into a freed block" in cells["shrinks", "6.6.1"]["failures"][0]["explanation"]


def test_debug_stops_at_the_bad_access(heap):
    need("gdb")
    heap.scenarios(one=calls("read_freed"))
    assert "#0  read_freed" in heap.harness("debug", "one", "--checker", "guard", stdin="bt\nquit\n").out


def test_a_checker_that_cannot_be_had_is_an_error(project):
    columns = {"lacks": {"checker": "valgrind", "env": {"PATH": "/nowhere"}}}
    project.config(environments=columns)
    assert "valgrind is not on PATH" in project.run_one(python_scenario("pass"), code=3)["explanation"]
    assert "did you mean 'guard'" in project.harness("run", "--checker", "gaurd", code=2).text


def test_guard_sees_what_the_kernel_would_hide(heap):
    library = f"ctypes.CDLL('{heap.path}/libheap.so')"
    child = f"import ctypes, os; os.wait() if os.fork() else {library}.write_padding_and_leave()"
    heap.scenarios(file=calls("read_file_past"), child=python_scenario(child))
    heap.harness("run", "--checker", "guard", code=1)
    assert heap.diagnoses()["file"] == [("SIGSEGV", "heap-corruption", "read_file_past")]
    assert "0 past a block of 24" in heap.cells()["child"]["failures"][0]["explanation"]


@x86_linux_only
def test_a_write_that_valgrind_ties_to_no_block_is_a_finding(heap):
    need("valgrind")
    source = f"{SOURCE}\nint main(void) {{ write_far(); }}"
    program = heap.program("far", source, "-g", f"-I{ROOT}/native/specimens")
    failure = heap.run_one(json.dumps({"steps": [{"run": [str(program)]}]}), "--checker", "valgrind", code=1)
    assert (failure["cause"], failure["symbol"]) == ("heap-corruption", "write_far")
    printed = heap.harness("triage", "-", stdin=heap.shell("valgrind", program).err).text
    assert "outside any block" in printed
    assert "AddressSanitizer" not in printed


@x86_linux_only
def test_asan_blames_the_library_and_names_its_module(heap):
    configure(heap, asan={"checker": "asan", "libraries": build(heap, "libasan-heap.so", "-fsanitize=address")})
    heap.scenarios(past=calls("write_past"), file=calls("read_file_past"))
    heap.harness("run", code=1)
    failure = heap.cells()["file"]["failures"][0]
    assert (failure["symbol"], failure["module"]) == ("read_file_past", "libasan-heap.so")
    log = "==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x60\nWRITE of size 4 at 0x60 thread T0\n"
    log += "    #0 0x7f244b  (libasan-heap.so+0x1)\n\n0x60 is located 0 bytes to the right of 16-byte region"
    (crash,) = heap.harness("triage", "-", "--json", "--against", "reports/latest", stdin=log).json["crashes"]
    assert crash["matches"] == []


def test_a_vector_is_blamed_on_its_user_and_not_on_the_standard_headers(project):
    need("c++")
    project.write("v.cpp", "#include <vector>\nint main() { std::vector<int> v(4); std::fill_n(v.data(), 5, 1); }")
    project.shell("c++", "-g", "-O0", "v.cpp", "-o", "v", code=0)
    failure = project.run_one("steps: [{run: ['${here}/../v']}]", "--checker", "guard", code=1)
    assert (failure["symbol"], failure["line"]) == ("main", 2)


def test_a_guard_that_had_no_room_does_not_pass(heap):
    heap.scenarios(write_past=calls("write_past"))
    printed = heap.shell("sh", "-c", "ulimit -v 8000000; crash-harness run --checker guard", code=3).text
    assert "nothing was checked" in printed


@x86_linux_only
@pytest.mark.parametrize("checker", ["guard", "asan", "valgrind"])
def test_a_checker_works_on_a_free_threaded_python_and_beside_one(heap, checker):
    need("valgrind"), need_python("3.13t")
    free = find_python("3.13t", tell=lambda event: None)
    build(heap, "libheap.so", *["-fsanitize=address"] * (checker == "asan"))
    loads = f"import ctypes; library = ctypes.CDLL('{heap.path}/libheap.so')"
    from_malloc = "import sys; assert sys.getallocatedblocks() == 0"
    starts = f"{loads}; import subprocess; subprocess.run(%r, check=True)"
    heap.scenarios(
        step=python_scenario(f"{loads}; library.write_past()"),
        program=json.dumps({"steps": [{"run": [free, "-c", f"{loads}; library.write_past()"]}]}),
        free_child=python_scenario(starts % [free, "-c", "pass"]),
        usual_child=python_scenario(starts % [sys.executable, "-S", "-c", from_malloc]),
    )
    columns = {"free": {"python": "3.13t", "except": "program"}, "usual": {"only": ["program", "free_child"]}}
    heap.config(environments=columns)
    heap.harness("run", "--checker", checker, code=1)
    seen = {(cell["scenario"], cell["environment"]): cell["failures"] for cell in heap.results()["cells"]}
    assert {key: [failure["cause"] for failure in failures] for key, failures in seen.items()} == {
        ("step", "free"): ["heap-corruption"],
        ("free_child", "free"): [],
        ("usual_child", "free"): [],
        ("program", "usual"): ["heap-corruption"],
        ("free_child", "usual"): [],
    }


@x86_linux_only
def test_valgrind_keeps_the_errors_of_every_program_of_a_process(heap):
    need("valgrind")
    main = """
        int main(int count, char **words) {
            if (count == 4) write_past();
            if (count == 2) read_freed();
            words[count - 1] = NULL;
            return count > 1 ? execve(words[0], words, (char *[]){NULL}) : 0;
        }"""
    program = heap.program("chain", f"#include <unistd.h>\n{SOURCE}{main}", "-g", f"-I{ROOT}/native/specimens")
    steps = [{"python": "pass"}, {"run": [str(program), *"abcd"]}, {"python": "pass"}]
    cell = heap.run_one(json.dumps({"steps": steps}), "--checker", "valgrind", code=1)
    found = {failure["explanation"]: failure["step"] for failure in cell["failures"]}
    assert found == {SENTENCES["write_past"]: 2, SENTENCES["read_freed"]: 2}


@x86_linux_only
@pytest.mark.parametrize("tracing", ["0", "1"])
def test_guard_is_confirmed_and_works_on_an_emulated_cpu(heap, tracing):
    need("qemu-x86_64")
    heap.program("overrun", SOURCE + "int main(void) { write_past(); }", f"-I{ROOT}/native/specimens")
    configure(heap, old={"cpu": "Nehalem", "checker": "guard", "env": {"CRASH_HARNESS_PTRACE": tracing}})
    heap.scenarios(sound="steps: [{run: [/bin/ls]}]", overrun="steps: [{run: ['${here}/../overrun']}]")
    heap.harness("run", code=1)
    cells = heap.cells()
    assert (cells["sound"]["outcome"], cells["sound"]["evidence"]["checked"]) == ("pass", 1)
    # QEMU does not say whether the access was a write.
    assert cells["overrun"]["failures"][0]["explanation"].endswith("of 8 bytes, 0 past a block of 8")


def test_guard_checks_the_padding_before_an_exec(heap):
    calls_by_name = {
        "execl": 'execl("/bin/sh", "sh", "-c", "exit 0", NULL)',
        "execlp": 'execlp("sh", "sh", "-c", "exit 0", NULL)',
        "execle": 'execle("/bin/sh", "sh", "-c", "exit $CODE$MORE", NULL, (char *[]){"CODE=0", NULL})',
        "execvp": 'execvp("true", words)',
        "execve": 'execve("/bin/true", words, (char *[]){NULL})',
    }
    heap.env["MORE"] = "1"
    for name, call in calls_by_name.items():
        main = f"int main(int count, char **words) {{ if (count > 1) write_padding(); {call}; return 1; }}"
        program = str(heap.program(name, f"#include <unistd.h>\n{SOURCE}{main}", f"-I{ROOT}/native/specimens"))
        for suffix, command in (("sound", [program]), ("writes", [program, "write"])):
            heap.scenarios(**{f"{name}-{suffix}": json.dumps({"steps": [{"run": command}]})})
    heap.harness("run", "--checker", "guard", code=1)
    for name in calls_by_name:
        assert heap.diagnoses()[f"{name}-sound"] == "pass"
        assert "0 past a block of 24" in heap.cells()[f"{name}-writes"]["failures"][0]["explanation"]


ROUTES_TO_LIBC = r"""
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdlib.h>
    #include <string.h>
    void __libc_free(void *), *__libc_realloc(void *, size_t);
    static void (*early_free)(void *);
    __attribute__((constructor)) static void start(void) { early_free = dlsym(RTLD_NEXT, "free"); }
    static void *in_libc(const char *name) { return dlsym(dlopen("libc.so.6", RTLD_NOW), name); }
    static void *oldest(const char *name) {
        void *found = dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
        return found ? found : dlvsym(RTLD_NEXT, name, "GLIBC_2.17");
    }
    static char *text(void) { return strcpy(malloc(6), "hello"); }
    int sound(void) {
        void (*frees[])(void *) = {free, early_free, __libc_free, in_libc("free"), in_libc("__libc_free"),
                                   dlsym(RTLD_NEXT, "free"), oldest("free"), oldest("cfree")};
        void *(*reallocs[])(void *, size_t) = {realloc, __libc_realloc, in_libc("realloc"), oldest("__libc_realloc")};
        void *(*resize_array)(void *, size_t, size_t) = in_libc("reallocarray");
        size_t (*usable_size)(void *) = in_libc("malloc_usable_size");
        for (int each = 0; each < 8 * 4; each++) {
            char *moved = resize_array(reallocs[each / 8](text(), 100), 100, 2);
            if (strcmp(moved, "hello") || usable_size(moved) < 200) return 1;
            memset(moved, 0, usable_size(moved));
            frees[each % 8](moved);
        }
        return 0;
    }
    int past_new(void) { return ((volatile char *)malloc(16))[16]; }
    int past_moved(void) { return ((volatile char *(*)(void *, size_t))in_libc("realloc"))(text(), 32)[32]; }
    int after_free(void) { char *block = text(); early_free(block); return *(volatile char *)block; }
    """


def test_guard_follows_every_route_to_the_c_librarys_allocator(project):
    project.compile("libroutes.so", ROUTES_TO_LIBC, "-ldl", "-Wl,-z,now")
    main = "int sound(void); int main(void) { return sound(); }"
    project.program("linked", main, project.path / "libroutes.so")
    deep = "import ctypes, os; result = ctypes.CDLL(here + '/../libroutes.so', os.RTLD_DEEPBIND).%s()"
    misuses = ("past_new", "past_moved", "after_free")
    project.scenarios(
        linked=shell_scenario("./linked"),
        deep=python_scenario(deep % "sound" + "; assert result == 0"),
        **{name: python_scenario(deep % name) for name in misuses},
    )
    project.harness("run", "--checker", "guard", code=1)
    caught = {name: [("SIGSEGV", "heap-corruption", name)] for name in misuses}
    assert project.diagnoses() == {"linked": "pass", "deep": "pass", **caught}


def test_guard_leaves_alone_the_blocks_of_a_wrapper_around_the_allocator(project):
    wrapper = """
        #include <stddef.h>
        char *__libc_malloc(size_t);
        char *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
        void __libc_free(void *);
        void *malloc(size_t size) { return __libc_malloc(size + 16) + 16; }
        void *calloc(size_t count, size_t size) { return __libc_calloc(1, count * size + 16) + 16; }
        void *realloc(void *block, size_t size) { return __libc_realloc(block ? block - 16 : 0, size + 16) + 16; }
        void free(void *block) { if (block) __libc_free((char *)block - 16); }
        """
    project.compile("libwrapper.so", wrapper, "-Wl,-z,lazy")
    main = "#include <stdlib.h>\nint main(void) { free(malloc(8)); free(malloc(0)); return 0; }"
    project.program("wrapped", main, "-fno-builtin", project.path / "libwrapper.so")
    project.run_one(shell_scenario("./wrapped"), "--checker", "guard", code=0)
