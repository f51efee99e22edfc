// The agent, which runs a hunt's sequences. crash_harness/runtimes/hunting/hunter.py describes its protocol.
"use strict";
const fs = require("fs");
const Module = require("module");
const { Types, sourceOf } = require("./describing.cjs");
const { QUIET_MILLISECONDS, finishPendingWork, outcomeOf } = require("./waiting.cjs");

const LONGEST_MESSAGE = 200;
// ../writing.py knows these two marks, and leaves such calls out of a scenario or does not await them.
const NOT_MADE = "!NotMade";
const UNSETTLED = "!Unsettled";
// The search takes a hint from a type that an error names, if the error spells that type as the samples do.
const SPELLINGS = [
  [/`?\b(Number|[Ii]nteger|[fiu](8|16|32|64|size))\b`?/g, "number"],
  [/`?\b[Bb]ool\b`?/g, "boolean"],
  [/`?\b(String|Boolean|Function|BigInt)\b`?/g, (_, word) => word.toLowerCase()],
  [/\bbuffer\b/g, "Buffer"],
  [/\barray\b/g, "Array"],
];

const [settingsFile, guard, ordersFile, journalFile, prompts, replies] = process.argv.splice(2);
const settings = JSON.parse(fs.readFileSync(settingsFile, "utf8"));
const journal = fs.openSync(journalFile, "a");
const scratch = process.cwd();
const { mkdirSync, readFileSync, readSync, readdirSync, rmSync, writeSync } = fs;
const { dlopen, exit, reallyExit } = process;

require("v8").setFlagsFromString("--expose-gc");
const collectGarbage = require("vm").runInNewContext("gc");

const types = new Types(settings.root, settings.known_types);
const definitions = new Set();
const compiled = new Map();
const told = new Set();
let evaluate = evaluatorLikeTheDrivers();
let hasTriedToExit = false;

const write = (line) => writeSync(journal, `${line}\n`);

function tellOnce(news) {
  const line = `?${JSON.stringify(news)}`;
  if (!told.has(line)) {
    told.add(line);
    write(line);
  }
}

// As in a scenario, the code is not in strict mode, and none of its names is global.
function evaluatorLikeTheDrivers() {
  const steps = new Module(".");
  steps.filename = `${scratch}/sequence.cjs`;
  steps._compile("module.exports = ($code) => eval($code);", steps.filename);
  return steps.exports;
}

// Each definition opens a scope inside that of the earlier ones.
async function define(code) {
  if (!definitions.has(code)) {
    definitions.add(code);
    evaluate = await evaluate(`(async () => { ${code}\n return ($code) => eval($code); })()`);
  }
}

function compile(code) {
  if (!compiled.has(code)) {
    compiled.set(code, evaluate(`($) => (${code})`));
  }
  return compiled.get(code);
}

function lineFor(error) {
  try {
    const written = String(error?.message ?? error).slice(0, LONGEST_MESSAGE);
    const message = SPELLINGS.reduce((text, [pattern, spelling]) => text.replace(pattern, spelling), written);
    return `!${error?.name ?? "Thrown"}: ${message}`.replace(/\s+/g, " ");
  } catch {
    return "!Thrown";
  }
}

// One sequence, as far as it has run.
class Sequence {
  values = [];
  #kinds = []; // This has the types of each result, and nothing for a call that threw.
  #statements;

  constructor(statements) {
    this.#statements = statements;
  }

  async run() {
    for (const [index, statement] of this.#statements.entries()) {
      hasTriedToExit = false;
      let outcome = this.#canMake(statement) ? this.#call(statement) : undefined;
      if (outcome?.isPromise) {
        tellOnce({ awaited: statement.name });
        outcome = await outcomeOf(outcome.value);
      }
      write(outcome === undefined || hasTriedToExit ? NOT_MADE : this.#lineOf(outcome, index));
    }
  }

  // A result of an unexpected type may have a method of the same name, which the hunt must not call.
  #canMake({ inputs, receivers }) {
    const isOfType = ([index, owner]) => this.values[index] && this.#kinds[index].includes(owner);
    return inputs.every((index) => this.#kinds[index]) && receivers.every(isOfType);
  }

  #call({ code }) {
    try {
      const value = compile(code)(this.values);
      return { value, isPromise: typeof value?.then === "function" };
    } catch (error) {
      return { error };
    }
  }

  #lineOf(outcome, index) {
    if (outcome === null || "error" in outcome) {
      return outcome ? lineFor(outcome.error) : UNSETTLED;
    }
    this.values[index] = outcome.value;
    this.#kinds[index] = this.#kindsOf(outcome.value);
    return `=${this.#kinds[index][0]}`;
  }

  #kindsOf(value) {
    const codes = () => [...this.#statements.map(({ code }) => code), ...definitions];
    const isOfTheHunt = (callable) =>
      this.values.includes(callable) || codes().some((code) => code.includes(sourceOf(callable)));
    try {
      const lineage = types.lineageOf(value, isOfTheHunt);
      const classes = types.describe(lineage, (level, name, key) => readFrom(value, key));
      if (classes.length) {
        tellOnce({ classes });
      }
      return lineage.map(({ name }) => name);
    } catch {
      return ["object"]; // The value is a proxy that throws.
    }
  }
}

// An addon's accessor may look like a value of the prototype, and it is safe to read only from a real object.
function readFrom(value, key) {
  try {
    return value[key];
  } catch {
    return undefined;
  }
}

function checkHeap() {
  if (guard) {
    dlopen({ exports: {} }, guard); // Loading the guard library checks the heap.
  }
}

function emptyTheScratch() {
  try {
    mkdirSync(scratch, { recursive: true });
    process.chdir(scratch);
    readdirSync(".").forEach((name) => rmSync(name, { recursive: true, force: true }));
  } catch {
    // A call has taken a permission away. The harness empties the directory when it next starts an agent.
  }
}

async function runSequence(statements, isKept) {
  const sequence = new Sequence(statements);
  await sequence.run();
  if (!(await finishPendingWork())) {
    tellOnce({ lingers: true });
  }
  if (isKept) {
    module.exports = sequence;
  } else {
    sequence.values.fill(null);
  }
}

async function carryOut({ needs, sequences, exits }) {
  for (const code of needs) {
    await define(code).catch(() => {}); // The calls that need this then throw.
  }
  checkHeap();
  for (const statements of sequences) {
    await runSequence(statements, exits);
    if (!exits) {
      // A minor collection finds nearly all of a sequence's objects, in a fiftieth of the time of a full one.
      statements === sequences.at(-1) ? collectGarbage() : collectGarbage({ type: "minor" });
      await finishPendingWork(); // Node runs an addon's finalizers from the event loop.
      emptyTheScratch();
    }
    checkHeap();
    write(".");
  }
}

function surviveThePackage() {
  process.on("uncaughtException", () => {}); // An unhandled rejection comes here too.
  process.removeAllListeners("warning");
  process.exit = () => {
    hasTriedToExit = true;
    throw new Error("process.exit() was called");
  };
  const { load } = Module.prototype;
  Module.prototype.load = function (file) {
    write("");
    return load.call(this, file);
  };
}

async function main() {
  for (const code of settings.prelude) {
    await define(code);
  }
  for (const [code, name] of settings.classes) {
    types.addExport(evaluate(code), name);
  }
  surviveThePackage();
  writeSync(Number(replies), `ready ${process.pid}\n`);
  while (readSync(Number(prompts), Buffer.alloc(1))) {
    const order = JSON.parse(readFileSync(ordersFile, "utf8"));
    await carryOut(order);
    if (order.exits) {
      process.exit = exit;
      setTimeout(() => process.exit(0), QUIET_MILLISECONDS).unref();
      return;
    }
    writeSync(Number(replies), "done\n");
  }
  reallyExit(0);
}

main().catch((error) => {
  writeSync(2, String(error?.stack));
  reallyExit(1);
});
