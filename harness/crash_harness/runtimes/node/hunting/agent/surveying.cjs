// Loads a package's modules and lists their exports, without calling any function of the package's API.
//
// Before each step that runs the package's code, this program writes the step's name to the file `progress`. If the
// process dies, the harness starts it again with that name among the `fatal` ones.
"use strict";
const fs = require("fs");
const { isModuleNamespaceObject, isProxy } = require("util").types;
const { Types, describeFunction, getterOf, isNative, publicKeysOf, sourceOf } = require("./describing.cjs");
const { isBuiltIn, isPublicName, nameOfFunction } = require("./ownership.cjs");

const DEEPEST = 4;
const OF_EVERY_FUNCTION = ["length", "name", "prototype", "arguments", "caller", "super_"];
const SOUNDS_INTERNAL = /native|addon|binding|internal/i;
const NEEDS_IMPORT = ["ERR_REQUIRE_ESM", "ERR_REQUIRE_ASYNC_MODULE", "ERR_PACKAGE_PATH_NOT_EXPORTED"];
// Compilers turn an ES module's exports into such getters.
const ONLY_FORWARDS = /^(\(\)\s*=>\s*[\w$.]+|[\w\s]*\(\)\s*\{\s*return [\w$.]+(\[\w+\])?;?\s*\})$/;

const [requestFile, progressFile, surveyFile] = process.argv.splice(2);
const request = JSON.parse(fs.readFileSync(requestFile, "utf8"));
const progress = fs.openSync(progressFile, "a");
const { writeFileSync, writeSync } = fs;
const { reallyExit } = process;
const internals = [];

function beginStep(name) {
  writeSync(progress, `\n${name}`);
}

// Even a plain read can run native code, since V8 lets an addon disguise an accessor as a value.
function readSafely(step, holder, key) {
  if (request.fatal.includes(step)) {
    return undefined;
  }
  beginStep(step);
  try {
    return holder[key];
  } catch {
    return undefined;
  } finally {
    beginStep("");
  }
}

async function load(specifier) {
  try {
    const exported = require(specifier);
    if (!isModuleNamespaceObject(exported)) {
      return { exported, isEsModule: false };
    }
  } catch (error) {
    if (!NEEDS_IMPORT.includes(error?.code)) {
      throw error;
    }
  }
  return { exported: await import(specifier), isEsModule: true };
}

function isClass(callable) {
  const prototype = Object.getOwnPropertyDescriptor(callable, "prototype")?.value;
  if (!prototype || /Generator/.test(callable[Symbol.toStringTag])) {
    return false;
  }
  const isDerived = Object.getPrototypeOf(prototype) !== Object.prototype;
  return /^class\b/.test(sourceOf(callable)) || isDerived || publicKeysOf(prototype).length > 0;
}

// A function that is the whole export, or the default one, goes by its own name.
function pathTo(value, module, keys) {
  const isUnnamed = typeof value === "function" && (keys.at(-1) ?? "default") === "default";
  const parts = isUnnamed ? [...keys.slice(0, -1), nameOfFunction(value) || "default"] : keys;
  return { name: [module, ...parts].join("."), module, keys };
}

// Returns each key, with the object that defines it. A class inherits the static members of its bases.
function keysOf(holder) {
  const found = new Map();
  const isFunction = typeof holder === "function";
  for (let each = holder; each; each = isFunction ? Object.getPrototypeOf(each) : null) {
    if (each === Function.prototype || (each !== holder && (typeof each !== "function" || isBuiltIn(each)))) {
      break;
    }
    for (const key of Object.getOwnPropertyNames(each).filter(isPublicName)) {
      if (!found.has(key) && !(isFunction && OF_EVERY_FUNCTION.includes(key))) {
        found.set(key, each);
      }
    }
  }
  return found;
}

// A package may export the raw addon behind its API, whose functions trust their caller and often take addresses.
function isUndeclaredInternal(value, key = "") {
  return typeof value === "object" && SOUNDS_INTERNAL.test(key) && request.declared_words?.includes(key) === false;
}

// The walk is breadth first, so the first path to each value is its shortest. Returns each value with its paths.
function walk(modules) {
  const objects = new Map();
  const others = [];
  const pending = modules.map(({ specifier, exported }) => [exported, specifier, []]);
  for (const [value, module, keys] of pending) {
    const path = pathTo(value, module, keys);
    if (Object(value) !== value) {
      others.push({ value, paths: [path] });
    } else if (isUndeclaredInternal(value, keys.at(-1))) {
      internals.push(path.name);
    } else if (objects.has(value)) {
      objects.get(value).paths.push(path);
    } else if (!isBuiltIn(value)) {
      objects.set(value, { value, paths: [path] });
      const isData = Array.isArray(value) || ArrayBuffer.isView(value) || (isProxy(value) && keys.length > 0);
      for (const [key, owner] of isData || keys.length === DEEPEST ? [] : keysOf(value)) {
        const getter = getterOf.call(owner, key);
        const inner = pathTo(undefined, module, [...keys, key]);
        const isLazyExport = getter && !isNative(getter) && (!keys.length || ONLY_FORWARDS.test(sourceOf(getter)));
        if (getter && !isLazyExport) {
          others.push({ isGetter: true, paths: [inner] });
        } else {
          pending.push([readSafely(inner.name, value, key), module, inner.keys]);
        }
      }
    }
  }
  return [...objects.values(), ...others];
}

function describeAll(found) {
  const types = new Types(request.root);
  const classes = found.filter(({ value }) => typeof value === "function" && isClass(value));
  classes.forEach(({ value, paths }) => types.addExport(value, paths[0].name));
  const survey = { exports: [], classes: [] };
  const read = (level, name, key) => readSafely(`${level.name}#${name}`, level.holder, key);
  for (const each of found) {
    const { value, paths } = each;
    if (each.isGetter) {
      survey.exports.push({ kind: "getter", paths });
    } else if (classes.includes(each)) {
      const lineage = types.lineageFrom(value.prototype);
      survey.classes.push(...types.describe(lineage, read));
      survey.exports.push({ kind: "class", paths, type: lineage[0].name, callable: describeFunction(value) });
    } else if (typeof value === "function") {
      survey.exports.push({ kind: "function", paths, callable: describeFunction(value) });
    } else {
      const lineage = types.lineageOf(value, () => true); // The functions of a namespace are exports already.
      survey.classes.push(...types.describe(lineage, read));
      if (lineage[0].holder || ["number", "bigint", "string"].includes(lineage[0].name)) {
        survey.exports.push({ kind: "constant", paths, type: lineage[0].name });
      }
    }
  }
  return survey;
}

async function main() {
  process.on("uncaughtException", () => {});
  const loaded = [];
  const failed = {};
  for (const specifier of request.modules.filter((each) => !request.fatal.includes(each))) {
    beginStep(specifier);
    try {
      loaded.push({ specifier, ...(await load(specifier)) });
    } catch (error) {
      failed[specifier] = String(error?.message ?? error);
    }
  }
  beginStep("");
  const modules = loaded.map(({ specifier, isEsModule }) => ({ specifier, is_es_module: isEsModule }));
  writeFileSync(surveyFile, JSON.stringify({ modules, failed, ...describeAll(walk(loaded)), internals }));
}

// The process leaves at once, since the package may have started a timer or a thread.
main().then(
  () => reallyExit(0),
  (error) => {
    writeSync(2, String(error?.stack));
    reallyExit(1);
  },
);
