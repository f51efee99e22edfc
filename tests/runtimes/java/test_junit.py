"""`junit`: a row for each test method, run in order and then first, on real JUnit 4 and 5."""

import pytest

from tests.support import need

JUNIT_4 = "junit:junit:4.13.2"
JUNIT_5 = "org.junit.jupiter:junit-jupiter-params:5.10.2"  # with neither an engine nor a launcher
OLD_STYLE = """
    package demo;
    import org.junit.*;
    import specimen.Codec;
    @FixMethodOrder(org.junit.runners.MethodSorters.NAME_ASCENDING)
    public class OldTest {
        @BeforeClass public static void load() throws Exception { Codec.extractAndLoad(); }
        @Test public void aWarmUp() { Codec.warmUp(); }
        @Test public void decodes() { Assert.assertEquals(8, Codec.decode()); }
        @Test(expected = ArithmeticException.class) public void divides() { int x = 1 / Codec.add(0, 0); }
        @Test public void assumes() { Assume.assumeTrue("no GPU", false); }
        @Ignore @Test public void ignored() { Codec.decode(); }
    }
    """
NEW_STYLE = """
    package demo;
    import org.junit.jupiter.api.*;
    import org.junit.jupiter.params.ParameterizedTest;
    import org.junit.jupiter.params.provider.ValueSource;
    import specimen.Codec;
    class NewTest {
        @BeforeAll static void load() throws Exception { Codec.extractAndLoad(); }
        @Test void adds() { new Thread(() -> { while (true) java.util.concurrent.locks.LockSupport.park(); }).start(); }
        @ParameterizedTest @ValueSource(ints = {2, 3})
        void adds(int sum) { Assertions.assertEquals(sum, Codec.add(1, 1)); }
        @Test void exits() { System.exit(0); }
        @Disabled("later") @Test void disabled() {}
        static class Apart { @Test void runs() {} }
        @Nested class Inner { @Test void leaves() { Codec.crashAtExit(); } }
    }
    """


@pytest.fixture
def suite(project, codec_jar):
    need("mvn")
    project.config(environments={"java": {"classpath": codec_jar, "maven": [JUNIT_4, JUNIT_5]}})
    project.write("tests/OldTest.java", OLD_STYLE)
    project.write("tests/NewTest.java", NEW_STYLE)
    project.scenarios(suite="junit: [../tests/OldTest.java, ../tests/NewTest.java]")
    return project


def test_each_method_also_runs_first_and_means_what_it_does_in_junit(suite):
    suite.harness("run", "-n", 2, code=1)
    cells = {cell["scenario"].removeprefix("suite::demo."): cell for cell in suite.results()["cells"]}
    assert {name: (cell["outcome"], cell["verdict"]) for name, cell in cells.items()} == {
        "OldTest#aWarmUp": ("pass", "ok"),
        "OldTest#decodes": ("crash", "new"),  # it passes after aWarmUp, as in the whole class
        "OldTest#divides": ("pass", "ok"),
        "OldTest#assumes": ("skipped", "skipped"),
        "OldTest#ignored": ("skipped", "skipped"),
        "NewTest#adds()": ("pass", "ok"),
        "NewTest#adds(int)": ("fail", "new"),
        "NewTest#exits": ("fail", "new"),
        "NewTest#disabled": ("skipped", "skipped"),
        "NewTest$Apart#runs": ("pass", "ok"),
        "NewTest$Inner#leaves": ("crash", "new"),
    }
    crash = cells["OldTest#decodes"]
    assert "when the test runs first" in crash["failures"][0]["explanation"]
    assert cells["NewTest$Inner#leaves"]["failures"][0]["phase"] == "exit"
    assert crash["failures"][0]["managed_stack"][-1] == "demo.OldTest.decodes(tests/OldTest.java:8)"
    assert "1 cell: 1 new" in suite.shell("sh", "-c", crash["rerun"], code=1).out
    suite.assert_nothing_is_left()


def test_rows_are_chosen_expected_and_gated_like_any_others(suite):
    suite.scenarios(suite="junit: ../tests/OldTest.java\nexpect: {when: {test: decodes}, symbol: look_up}")
    for shard in (1, 2):
        suite.harness("run", "--shard", f"{shard}/2", "--out", f"part{shard}")
    assert "5 cells: 1 known, 2 ok, 2 skipped" in suite.harness("gate", "part1", "part2").out
    assert "nothing was run" in suite.harness("run", "-k", "ignored", code=3).out
    assert "did you mean 'demo.OldTest#decodes'" in suite.harness("run", "suite::demo.OldTest#decode", code=2).text
    assert "1 xfailed" in suite.shell("pytest", "scenarios", "-k", "decodes", code=0).out
    assert "only -k 'decodes'" in suite.harness("gate", "reports/latest").text

    row = "suite::demo.OldTest#decodes"
    assert "has 5 rows; name one" in suite.harness("explore", "suite", code=2).text
    assert "is unknown, since the only step cannot be split" in suite.harness("explore", row).text
    assert "It fails in the same way" in suite.harness("export", row, "--lang", "java", "--out", "R.java").out


def test_a_known_failure_hides_no_other_in_its_row(suite):
    suite.write(
        "tests/Many.java",
        """
        import org.junit.jupiter.params.ParameterizedTest;
        import org.junit.jupiter.params.provider.ValueSource;
        class Many {
            boolean isWorse = System.getenv("WORSE") != null;
            @ParameterizedTest @ValueSource(ints = {1, 2}) void fails(int n) { assert n == 2 && !isWorse : n; }
            @ParameterizedTest @ValueSource(ints = {1, 2}) void crashes(int n) throws Exception {
                assert n == 2 || !isWorse : "corrupted";
                specimen.Codec.extractAndLoad();
                if (n == 2) specimen.Codec.decode();
            }
        }
        """,
    )
    suite.scenarios(suite="junit: ../tests/Many.java")
    suite.harness("run", "-n", 2, "--out", "before", code=1)
    suite.env["WORSE"] = "1"
    said = suite.harness("run", "-n", 2, code=1).text
    assert "in [2] 2; [1] 1 failed with java.lang.AssertionError: corrupted" in said
    assert "BLOCKED: 2 regressions" in suite.harness("gate", "reports/latest", "--baseline", "before", code=1).out
    suite.scenarios(suite="junit: ../tests/Many.java\nexpect: {outcome: crash}")
    suite.harness("run", "-k", "crashes", code=1)
    (cell,) = suite.results()["cells"]
    assert [(each["outcome"], each["expected"]) for each in cell["failures"]] == [("crash", True), ("fail", False)]


def test_a_suite_that_cannot_be_listed_never_passes(suite):
    suite.write("tests/Empty.java", "public class Empty {}")
    suite.write(
        "tests/Dies.java",
        """
        @org.junit.runner.RunWith(org.junit.runners.Parameterized.class)
        public class Dies {
            @org.junit.runners.Parameterized.Parameters public static Object[] values() throws Exception {
                specimen.Codec.extractAndLoad();
                return new Object[] {specimen.Codec.decode()};
            }
        }
        """,
    )
    suite.scenarios(suite="junit: no.Such", empty="junit: ../tests/Empty.java", dies="junit: ../tests/Dies.java")
    assert "[harness] $" not in suite.harness("list", "--verbose").err
    said = suite.harness("run", "-k", "unheard-of", code=1).text
    assert "no.Such is not on the column's `classpath`" in said
    assert "JUnit finds no tests in Empty" in said
    assert suite.diagnoses()["dies"] == [("SIGSEGV", "null-dereference", "look_up")]
