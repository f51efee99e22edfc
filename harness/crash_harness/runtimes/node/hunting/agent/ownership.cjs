// Tells what belongs to JavaScript or to Node from what belongs to a package.
"use strict";
const { builtinModules } = require("module");

const GLOBAL_NAMES = new Set(Object.getOwnPropertyNames(globalThis)); // A package may add its own later.
const TYPED_ARRAY = Object.getPrototypeOf(Uint8Array);

// Loading all of Node's modules would be slow, and a value can only have come from one that is loaded.
function loadedBuiltins() {
  const loaded = new Set(process.moduleLoadList);
  return builtinModules.filter((name) => loaded.has(`NativeModule ${name}`)).map((name) => require(name));
}

function isBuiltIn(value) {
  if (typeof value !== "function") {
    return [globalThis, process, console, ...loadedBuiltins()].includes(value);
  }
  const name = nameOfFunction(value);
  const isGlobal = value === TYPED_ARRAY || (GLOBAL_NAMES.has(name) && globalThis[name] === value);
  return isGlobal || loadedBuiltins().some((exported) => exported === value || exported[name] === value);
}

function nameOfFunction(callable) {
  const name = Object.getOwnPropertyDescriptor(callable, "name")?.value;
  return typeof name === "string" && /^[\w$]+$/.test(name) ? name : "";
}

// A name that starts with an underscore is private by convention.
const isPublicName = (name) => /^[A-Za-z$][\w$]*$/.test(name);

module.exports = { isBuiltIn, isPublicName, nameOfFunction };
