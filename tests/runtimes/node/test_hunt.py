"""`hunt` on a specimen addon, and on specimen packages of pure JavaScript."""

import json
import re
import subprocess
import sys
import tarfile

import pytest

from tests.hunt.hunts import evidence_of, has_found, has_planned, hunt_until
from tests.support import ROOT, Project, linux_only, need

TANK_DECLARATIONS = """
export interface Options { verbose?: boolean; mode?: "steady" | "turbo" }
export interface Meter { read(): number }
export declare class Tank { constructor(); close(): void; level(): number; gauge(): Meter }
export declare function label(text: string): number;
export declare function checksum(data: Buffer): number;
export declare function configure(options: Options): number;
export declare function pump(amount: number): Promise<number>;
export declare function peek(address: bigint): number;
"""


def package(project, directory, files, **manifest):
    need("node", "npm")
    project.write(f"{directory}/package.json", json.dumps({"name": directory, "version": "1.0.0", **manifest}))
    for name, text in files.items():
        project.write(f"{directory}/{name}", text)
    return f"npm:./{directory}"


def tank_tarball(project, is_sound):
    """The specimen addon, which lies in a bundled dependency as if that were the one for this platform."""
    directory = "sound" if is_sound else "broken"
    files = {
        "index.js": 'module.exports = require("tank-native");',
        "index.d.ts": b"\xef\xbb\xbf" + TANK_DECLARATIONS.replace("\n", "\r\n").encode(),
    }
    dependencies = {"optionalDependencies": {"tank-native": "1.0.0"}, "bundleDependencies": ["tank-native"]}
    package(project, directory, files, name="tank", **dependencies)
    native = f"{directory}/node_modules/tank-native"
    package(project, native, {}, name="tank-native", main="tank.node")
    flags = ["-Wall", "-Wextra", "-Werror", "-O0", "-g", "-shared", "-fPIC", f"-DSOUND={int(is_sound)}"]
    flags += ["-Wl,-undefined,dynamic_lookup"] if sys.platform == "darwin" else []
    source = ROOT / "native/specimens/tank_addon.c"
    subprocess.run(["cc", *flags, source, "-o", project.path / native / "tank.node"], check=True)
    with tarfile.open(project.path / f"{directory}.tgz", "w:gz") as archive:
        archive.add(project.path / directory, "package")
    return project.path / f"{directory}.tgz"


@pytest.fixture(scope="module")
def hunted(tmp_path_factory):
    """A project in which a hunt found the specimen's bugs, and was then interrupted."""
    project = Project(tmp_path_factory.mktemp("hunted"))
    is_enough = has_found("tank.label", "tank.checksum", "tank.configure", "tank.pump", "Tank.level", "Gauge.read")
    project.printed = hunt_until(project, is_enough, tank_tarball(project, is_sound=False), "--save", "found")
    return project


def calls_of(project, name):
    (file,) = (project.path / "found/scenarios").glob(f"*/{name}*.yaml")
    return [
        line.strip() for line in file.read_text().partition("try {\n")[2].partition("} catch {}\n")[0].splitlines()
    ][:-1]


@linux_only
def test_each_kind_of_bug_becomes_one_short_scenario(hunted):
    symbols = sorted(cell["failures"][0]["symbol"] for cell in hunted.results()["cells"])
    assert symbols == ["checksum", "configure", "gauge_read", "label", "pump_in_a_thread", "tank_level"]
    assert calls_of(hunted, "Tank.level") == ["const myTank = new tank.Tank();", "myTank.close();", "myTank.level();"]
    assert calls_of(hunted, "tank.configure") == ['const object = { mode: "turbo" };', "tank.configure(object);"]
    assert calls_of(hunted, "tank.pump")[0].startswith("await tank.pump(-")
    assert calls_of(hunted, "Gauge.read")[-3:] == ["myTank = null;", "await collectGarbage();", "gauge.read();"]
    assert evidence_of(hunted)["left_out"] == {"meant to be unsafe": ["tank.peek"]}
    hunted.assert_nothing_is_left()


@linux_only
def test_the_scenarios_pass_on_the_sound_addon_in_which_a_hunt_finds_nothing(hunted):
    sound = tank_tarball(hunted, is_sound=True)
    hunted.write("found/crash-harness.yaml", json.dumps({"environments": {"sound": {"npm": [str(sound)]}}}))
    assert "6 cells: 6 ok" in hunted.harness("run", "--checker", "guard", cwd=hunted.path / "found").out
    hunt_until(hunted, has_planned(80), sound, "--verbose", "--out", "none")
    evidence = evidence_of(hunted, "none")
    assert hunted.results("none")["cells"] == []
    assert (evidence["callables"], evidence["never_reached"], evidence["never_returned"]) == (9, [], [])
    assert (evidence["unconfirmed"], evidence["unreproduced"], evidence["not_the_packages"]) == (0, 0, 0)
    assert 0 < evidence["guarded_calls"] < evidence["calls"]


def test_an_es_module_that_misbehaves_is_survived_and_gives_no_find(project):
    code = """
        await null;
        export const never = () => new Promise(() => {});
        export const leave = () => process.exit(3);
        export const giveUp = () => process.abort();
        export const tick = () => void setInterval(() => {}, 1000);
        export function throwLater() {
          setImmediate(() => { throw new Error("late"); });
          Promise.reject(new Error("unhandled"));
        }
        export const shapes = { round: { area: (size) => size } };
        export const open = async () => ({ read() {}, close() {} });
        export default class Counter {
          static from() { return new Counter(); }
          get count() { return 1; }
        }
    """
    exports = {".": {"import": "./index.js"}, "./extra": "./extra.cjs", "./cli": "./cli.cjs", "./data": "./data.json"}
    files = {"index.js": code, "extra.cjs": "module.exports = function twice() {};", "cli.cjs": "process.exit(1);"}
    hunt_until(project, has_planned(20), package(project, "odd", files, type="module", exports=exports), "--verbose")
    evidence = evidence_of(project)
    assert project.results()["cells"] == []
    assert (evidence["callables"], evidence["never_reached"]) == (13, [])
    assert evidence["never_returned"] == ["odd.giveUp", "odd.leave", "odd.never"]
    assert evidence["left_out"] == {"cannot be loaded": ["odd/cli"]}
    assert evidence["not_the_packages"] > 0


def test_valid_calls_are_learnt_from_the_readme_from_examples_and_from_a_types_package(project):
    code = """
        const only = (wanted) => (given) => { if (JSON.stringify(given) !== JSON.stringify(wanted)) throw Error(); };
        class Drawer { pull(word) { only("from a test")(word); } slam() {} }
        module.exports = class Safe {
          constructor(word) { only("from the readme")(word); }
          drawer(key) { only({ code: [4, 2] })(key); return new Drawer(); }
          static hint(word) { only("declared")(word); }
          static dial(word) { only("from a scenario")(word); }
          static guess(word) { only("from nowhere")(word); }
          static wipe() {}
          static binding = { crack() {} };
        };
    """
    readme = b'```sh\r\nnpm i safe\r\n```\r\n\r\n```js\r\nconst safe = new Safe("from the readme", options);\r\n```\r\n'
    safe = package(project, "safe", {"index.js": code, "README.md": readme})
    declared = 'declare class Safe { static hint(word: "declared"): void }\nexport = Safe;'
    typings = package(project, "typings", {"index.d.ts": declared}, name="@types/safe")
    test = """
        const Box = require("..");
        describe("a safe", () => {
          let box;
          beforeEach(() => { box = new Box("from the readme"); });
          it("opens", async () => {
            const code = [4, 2];
            assert.equal(await box.drawer({ code }).pull("from a test"), undefined);
          });
        });
    """
    project.write("examples/test.js", test)
    project.write(
        "examples/one.yaml", 'steps:\n  - node: import Safe from "safe"\n  - node: Safe.dial("from a scenario")'
    )
    words = [safe, "--with", typings, "--examples", "examples", "--skip", "wipe", "--skip", "Drawer.slam"]
    hunt_until(project, has_planned(10), *words, "--verbose")
    evidence = evidence_of(project)
    assert (evidence["callables"], evidence["never_reached"], evidence["never_returned"]) == (6, [], ["safe.guess"])
    assert evidence["left_out"] == {
        "named by --skip": ["safe.Drawer.slam", "safe.wipe"],
        "not declared, and so hunted only if --module names it": ["safe.binding"],
    }
    assert "--skip slamm fits nothing in safe" in project.harness("hunt", safe, "--skip", "slamm", code=2).text

    project.write("examples/test.js", "const a = 1;\nlet = = 3;")
    assert "examples/test.js:2: not valid JavaScript" in project.harness("hunt", *words, code=2).text


def test_a_package_that_cannot_be_loaded_is_an_error_with_the_next_step(project):
    printed = project.harness("hunt", package(project, "needy", {"index.js": 'require("absent");'}), code=3).text
    assert "needy cannot be loaded (Cannot find module 'absent'" in printed
    assert "add what it needs with --with" in printed


@linux_only
def test_a_crash_on_an_undeclared_primitive_is_a_wrong_type_though_such_calls_have_returned(project):
    files = {
        "index.js": 'const tank = require("tank"); exports.pad = (text, width) => width === 64 ? tank.label(text) : 0;',
        "index.d.ts": "export declare function pad(text: string, width: number): number;",
        "README.md": '```js\nconst { pad } = require("padder");\npad(1, 2);\npad(1, 64);\n```\n',
    }
    tank = tank_tarball(project, is_sound=False)
    printed = hunt_until(
        project, has_found("padder.pad"), package(project, "padder", files), "--with", f"npm:{tank}"
    ).out
    assert re.search(r"^found (3-null|4-wrong-type)/padder.pad", printed, re.MULTILINE), printed
