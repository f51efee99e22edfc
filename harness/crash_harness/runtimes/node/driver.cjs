// Lets a scenario's steps run one at a time, as crash_harness/worker/drivers.py orders them.
"use strict";
const fs = require("fs");
const Module = require("module");
const path = require("path");
const { pathToFileURL } = require("url");
const { accountOf } = require("./errors.cjs");

const LONGEST_TIMER = 2 ** 31 - 1; // Node fires a longer timer at once.

const [settingsFile, scratch, ordersPath, repliesPath] = process.argv.splice(2);
const settings = JSON.parse(fs.readFileSync(settingsFile, "utf8"));
const orders = fs.openSync(ordersPath, "r");
const replies = fs.openSync(repliesPath, "w");
const { setImmediate } = globalThis; // A step may replace the global with a fake timer.
const { readSync, writeSync } = fs; // A step may replace these functions with mocks.
const collector = settings.collects ? new (require("./collector.cjs").Collector)() : null;

let stepArguments = [];
let hasFailed = false;
let hasRaised = false;
let isRunningSteps = true;
let isEvaluatingModule = false;
let whenIdle = null;

function reply(...fields) {
  const line = Buffer.from(fields.map((field) => Buffer.from(field).toString("hex")).join(" ") + "\n");
  for (let done = 0; !hasFailed && done < line.length; ) {
    done += writeSync(replies, line, done);
  }
}

function stop({ outcome, kind = "", message, stack = "" }) {
  reply(outcome, kind, message, stack);
  hasFailed = true;
  process.exit(1);
}

function fail(error) {
  console.error(error);
  stop(accountOf(error));
}

function checkHeap() {
  if (settings.guard) {
    process.dlopen({ exports: {} }, settings.guard); // Loading the guard library checks the heap.
  }
}

// Returns null if there are no more orders.
function readOrder() {
  const letter = Buffer.alloc(1);
  let line = "";
  while (letter.toString() !== "\n") {
    if (readSync(orders, letter) === 0) {
      return null;
    }
    line += letter;
  }
  const words = line.split(" ").slice(0, -1);
  return words.map((word) => Buffer.from(word, "hex").toString());
}

// Says that all is well so far. Returns false if there are no more orders.
async function awaitOrder() {
  await new Promise(setImmediate); // By then, Node has reported any promise that the step left rejected.
  if (collector) {
    collector.collectAtBoundary();
    await new Promise(setImmediate); // Node-API's finalizers run on the next turn of the event loop.
  }
  checkHeap();
  reply();
  stepArguments = readOrder();
  return stepArguments !== null;
}

// Sends a line about a test, and waits until the worker has noted it.
function tell(...fields) {
  if (!hasFailed) {
    reply(...fields);
    readOrder();
  }
}

const driver = {
  scratch,
  libraries: settings.libraries,
  suiteRoot: settings.suite?.root,
  timeoutMilliseconds: Math.min(settings.timeout * 1000, LONGEST_TIMER),
  stop,

  async next() {
    if (!(await awaitOrder())) {
      process.exit(0);
    }
  },

  caught(error, wanted) {
    const names = [error?.name, error?.code];
    for (let kind = error; kind !== null && kind !== undefined; kind = Object.getPrototypeOf(kind)) {
      names.push(kind.constructor?.name);
    }
    if (!names.includes(wanted)) {
      throw error;
    }
    hasRaised = true;
  },

  requireRaised(wanted) {
    if (!hasRaised) {
      stop({ outcome: "fail", kind: "nothing raised", message: `expected ${wanted}, but nothing was raised` });
    }
    hasRaised = false;
  },

  // A script has ended when it has left nothing to wait for.
  runMain(file, words = stepArguments) {
    process.argv.splice(1, Infinity, file, ...words);
    return new Promise((resolve, reject) => {
      whenIdle = { resolve, reject };
      Module.runMain(file);
      if (!require.cache[fs.realpathSync(file)]) {
        isEvaluatingModule = true; // The file is an ES module, which may be stuck in an `await` when all is idle.
        import(pathToFileURL(file)).then(() => (isEvaluatingModule = false), reject);
      }
    }).finally(() => {
      whenIdle = null;
      isEvaluatingModule = false;
    });
  },

  // The step's arguments are a verb, a word for that verb, and three words for each selected test.
  runSuite() {
    const [verb, word, ...rest] = stepArguments;
    const tests = [];
    for (let at = 0; at < rest.length; at += 3) {
      tests.push({ file: rest[at], name: rest[at + 1], detail: rest[at + 2] });
    }
    process.env.CRASH_HARNESS_SUITE = JSON.stringify(settings.suite); // sources/npm/tested_package.cjs reads this.
    if (settings.suite.developmentModules) {
      process.env.PATH = `${settings.suite.developmentModules}/.bin:${process.env.PATH}`;
    }
    return verb === "list"
      ? require("./suites/listing.cjs").listTests(driver, tests, word)
      : require("./suites/running.cjs").runTests(driver, tests, word);
  },

  beginTest(index) {
    tell("begin", String(index));
  },

  endTest({ outcome = "", kind = "", message = "", stack = "", isBefore, isPartial, excuses = [] }) {
    collector?.collectAtBoundary();
    checkHeap();
    excuses.forEach((excuse) => reply("excuse", excuse));
    tell("end", isPartial ? "" : "last", outcome, kind, message, stack, isBefore ? "before" : "");
  },

  // Ends the step well from within an exit handler, where the steps' own function cannot go on.
  passStep() {
    reply();
  },
};

// A run that has passed so far is an error if it tested another copy of the column's package.
function checkOriginsAtExit(modules) {
  const { wrongOrigin } = require(settings.origins);
  const file = path.resolve(scratch, "../notes/node-loads"); // The scratch directory belongs to the steps.
  fs.writeFileSync(file, "");
  const loads = fs.openSync(file, "r");
  const { readFileSync } = fs; // A step may replace this function with a mock.
  process.env.CRASH_HARNESS_LOADS = file;
  process.on("exit", (code) => {
    const complaint = wrongOrigin(modules, readFileSync(loads, "utf8").split("\n").filter(Boolean));
    if (complaint && code === 0) {
      reply("error", "", complaint, "");
    }
  });
}

async function main() {
  if (process.env.CRASH_HARNESS_MODULES) {
    checkOriginsAtExit(process.env.CRASH_HARNESS_MODULES);
  }
  process.on("uncaughtException", (error) => {
    if (process.listenerCount("uncaughtException") === 1) {
      (whenIdle?.reject ?? fail)(error);
    }
  });
  process.on("beforeExit", () => {
    if (whenIdle && !isEvaluatingModule) {
      whenIdle.resolve();
    } else if (isRunningSteps) {
      const message = "the step waits for a promise that nothing is left to settle";
      stop({ outcome: "fail", kind: "never settled", message });
    }
  });
  process.on("exit", () => reply("leaving")); // Native code that calls exit() does not come this way.
  reply("runtime", process.versions.node, process.execPath, process.env.CRASH_HARNESS_MODULES ?? "");
  await driver.next();
  // The steps are a module that seems to lie beside the scenario, so that paths in them start from there.
  const steps = new Module(".");
  steps.filename = process.argv[1] = settings.file;
  steps.paths = Module._nodeModulePaths(path.dirname(settings.file));
  process.mainModule = steps;
  steps._compile(settings.code, settings.file);
  await steps.exports(driver);
  isRunningSteps = false;
  if (await awaitOrder()) {
    stop({ outcome: "error", message: "a `return` left the later node steps out" });
  }
}

main().catch(fail);
