// Applies `stress: gc`. V8 cannot be made to collect at each allocation, so this collects before each call into an
// addon, and on a timer while the event loop waits for an addon's asynchronous work.
"use strict";
const { appendFileSync } = require("fs");
const v8 = require("v8");
const vm = require("vm");

const ALLOWANCE_MILLISECONDS = 500; // Each step or test may spend this long on collections before calls.
const SHARE_OF_TIME = 0.25; // The timer gets this share, and so do the calls once the allowance is used up.
const { hrtime } = process; // A step may replace the clock with a fake one.
const { apply } = Reflect;

function milliseconds() {
  const [seconds, nanoseconds] = hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

// Returns V8's `gc` function without making it a global of the steps.
function exposedGc() {
  if (globalThis.gc) {
    return globalThis.gc;
  }
  v8.setFlagsFromString("--expose-gc");
  const gc = vm.runInNewContext("gc");
  v8.setFlagsFromString("--no-expose-gc");
  return gc;
}

class Collector {
  #gc = exposedGc();
  #notes = process.env.CRASH_HARNESS_STRESSED;
  #garbage = new WeakRef({}); // This becomes null once a collection has been confirmed.
  #allowance = 0;
  #nextDue = 0;
  #wrappers = new WeakMap();

  constructor() {
    const { dlopen } = process;
    process.dlopen = (module, ...rest) => {
      const result = apply(dlopen, process, [module, ...rest]);
      this.#wrapFunctionsOf(module.exports, new Set());
      return result;
    };
    setInterval(() => this.#collectIfDue(), 1).unref();
  }

  // Collects what a step or a test has left, and renews the allowance for the next.
  collectAtBoundary() {
    this.#collect();
    this.#allowance = ALLOWANCE_MILLISECONDS;
    if (this.#garbage && !this.#garbage.deref()) {
      this.#garbage = null;
      appendFileSync(this.#notes, "node\n");
    }
  }

  // Returns how long the collection took.
  #collect() {
    const began = milliseconds();
    this.#gc();
    const duration = milliseconds() - began;
    this.#nextDue = began + duration / SHARE_OF_TIME;
    return duration;
  }

  #collectIfDue() {
    if (milliseconds() >= this.#nextDue) {
      this.#collect();
    }
  }

  #collectBeforeCall() {
    if (this.#allowance > 0) {
      this.#allowance -= this.#collect();
    } else {
      this.#collectIfDue();
    }
  }

  // Classes keep their identity, since an addon may compare them, and reading a property must not run its getter.
  #wrapFunctionsOf(holder, seen) {
    if (Object(holder) !== holder || seen.has(holder) || ArrayBuffer.isView(holder)) {
      return;
    }
    seen.add(holder);
    for (const [name, { value, writable, configurable }] of Object.entries(Object.getOwnPropertyDescriptors(holder))) {
      this.#wrapFunctionsOf(value, seen);
      const isClass = /^_*[A-Z]|^constructor$/.test(name);
      if (typeof value === "function" && !isClass && (writable || configurable)) {
        Object.defineProperty(holder, name, { value: this.#wrapperOf(value) });
      }
    }
  }

  #wrapperOf(original) {
    if (!this.#wrappers.has(original)) {
      const call = (target, receiver, values) => {
        this.#collectBeforeCall();
        return apply(target, receiver, values);
      };
      const wrapper = new Proxy(original, { apply: call });
      this.#wrappers.set(original, wrapper).set(wrapper, wrapper);
    }
    return this.#wrappers.get(original);
  }
}

module.exports = { Collector };
