// Names the types of values, and describes functions and classes in the records of ../descriptions.py.
"use strict";
const { types } = require("util");
const { isBuiltIn, isPublicName, nameOfFunction } = require("./ownership.cjs");

const SYMBOLS = ["iterator", "asyncIterator", "dispose", "asyncDispose"].filter((name) => Symbol[name]);
const MOST_KEYS_OF_A_RECORD = 100;
const { __lookupGetter__: getterOf, __lookupSetter__: setterOf } = Object.prototype;

const sourceOf = (callable) => Function.prototype.toString.call(callable);
const isNative = (callable) => /\{\s*\[native code\]\s*\}$/.test(sourceOf(callable).slice(-40));

// Returns the text of a function's parameters, or null if its source does not show what it takes.
function parametersOf(callable) {
  let source = sourceOf(callable);
  if (/^class\b/.test(source)) {
    source = /[\s;{}]constructor\s*(\(.*)/s.exec(source)?.[1] ?? "";
  }
  const single = /^(?:async\s+)?([\w$]+)\s*=>/.exec(source);
  if (single || isNative(callable)) {
    return single?.[1] ?? null;
  }
  const start = source.indexOf("(");
  for (let at = start, depth = 0; at >= 0 && at < source.length; at++) {
    depth += (source[at] === "(") - (source[at] === ")");
    if (depth === 0) {
      return source.slice(start + 1, at).trim() || (/\barguments\b/.test(source) ? null : "");
    }
  }
  return null;
}

function describeFunction(callable) {
  const length = Object.getOwnPropertyDescriptor(callable, "length")?.value;
  return {
    parameters: parametersOf(callable),
    length: Number.isInteger(length) ? length : 0,
    is_native: isNative(callable),
    is_async: types.isAsyncFunction(callable) && !types.isGeneratorFunction(callable),
  };
}

function publicKeysOf(holder) {
  const names = Object.getOwnPropertyNames(holder).filter((name) => isPublicName(name) && name !== "constructor");
  const symbols = SYMBOLS.filter((name) => Object.hasOwn(holder, Symbol[name]));
  return [...names.map((name) => [name, name]), ...symbols.map((name) => [`@${name}`, Symbol[name]])];
}

// `read(name, key)` returns the value of a member that has no accessor function.
function membersOf(holder, read) {
  return publicKeysOf(holder).map(([name, key]) => {
    const [getter, setter] = [getterOf.call(holder, key), setterOf.call(holder, key)];
    const value = getter || setter ? undefined : read(name, key);
    return {
      name,
      method: typeof value === "function" ? describeFunction(value) : null,
      is_settable: Boolean(setter),
      has_javascript_getter: Boolean(getter) && !isNative(getter),
    };
  });
}

// A survey and every agent must give a type the same name, whatever the order in which they meet the types.
class Types {
  #root;
  #exported = new Map();
  #levels = new WeakMap();

  // `known` has the names of the types that need no description.
  constructor(root, known = []) {
    this.#root = root;
    this.known = new Set(known);
  }

  addExport(constructor, name) {
    this.#exported.set(constructor.prototype, name);
  }

  // Returns the value's type and then its supertypes. Each is {name}, and one of the package's has a `holder` too.
  // `isForeign(function)` says that the function is one that the hunt itself made.
  lineageOf(value, isForeign = () => false) {
    if (value === null || typeof value !== "object") {
      return [{ name: value === null || value === undefined ? "null" : typeof value }];
    }
    if (types.isExternal(value)) {
      return [{ name: `${this.#root}.External`, holder: {} }];
    }
    const lineage = this.lineageFrom(Object.getPrototypeOf(value));
    const record = lineage.length || types.isProxy(value) ? null : this.#recordLevel(value, isForeign);
    return lineage.length ? lineage : [record ?? { name: "object" }];
  }

  lineageFrom(prototype) {
    const lineage = [];
    for (let each = prototype; each && each !== Object.prototype; each = Object.getPrototypeOf(each)) {
      if (!this.#levels.has(each)) {
        this.#levels.set(each, this.#levelOf(each));
      }
      lineage.push(this.#levels.get(each));
    }
    return lineage.filter(Boolean);
  }

  // Describes the types that are not yet known, each after its bases. `read(level, name, key)` reads a member.
  describe(lineage, read) {
    const descriptions = [];
    for (const [index, level] of [...lineage.entries()].reverse()) {
      if (level.holder && !this.known.has(level.name)) {
        this.known.add(level.name);
        const members = membersOf(level.holder, (name, key) => read(level, name, key));
        const bases = lineage.slice(index + 1).map((base) => base.name);
        descriptions.push({ name: level.name, bases, members });
      }
    }
    return descriptions;
  }

  #levelOf(prototype) {
    if (this.#exported.has(prototype)) {
      return { name: this.#exported.get(prototype), holder: prototype };
    }
    const constructor = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
    const name = typeof constructor === "function" ? nameOfFunction(constructor) : "";
    if (name && isBuiltIn(constructor)) {
      return { name };
    }
    const tag = Object.getOwnPropertyDescriptor(prototype, Symbol.toStringTag)?.value;
    if (!name && typeof tag === "string" && /(Iterator|Generator)$/.test(tag)) {
      return { name: "iterator" };
    }
    const isBareSubclass = !publicKeysOf(prototype).length && Object.getPrototypeOf(prototype) !== Object.prototype;
    if (!name || isBareSubclass) {
      return this.#recordLevel(prototype, () => false);
    }
    const isTaken = [...this.#exported.values()].includes(`${this.#root}.${name}`);
    return { name: `${this.#root}.${isTaken ? "inner." : ""}${name}`, holder: prototype };
  }

  // An object that has methods but no class is named after those methods.
  #recordLevel(holder, isForeign) {
    const names = Object.getOwnPropertyNames(holder);
    const isMethod = (name) => {
      const { value } = Object.getOwnPropertyDescriptor(holder, name);
      return typeof value === "function" && name !== "constructor" && !isForeign(value);
    };
    const methods = names.length > MOST_KEYS_OF_A_RECORD ? [] : names.filter(isPublicName).filter(isMethod);
    const isAnExportedClass = (name) => this.#exported.has(Object.getOwnPropertyDescriptor(holder, name).value.prototype);
    if (methods.some(isAnExportedClass)) {
      return null; // This is one of the package's modules, which the survey has already been through.
    }
    return methods.length ? { name: `${this.#root}.{${methods.sort().slice(0, 4)}}.object`, holder } : null;
  }
}

module.exports = { Types, describeFunction, getterOf, isNative, publicKeysOf, sourceOf };
