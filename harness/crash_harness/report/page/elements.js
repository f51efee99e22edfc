"use strict";
// Makes DOM elements. Strings come from users and dying processes, so they reach the page only as text nodes.

function byId(id) {
  return document.getElementById(id);
}

// Children may be nested in lists. A child that is false, 0 or empty is left out.
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

function make(tag, properties, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), children);
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function factList(facts) {
  const entries = facts.map(([label, text]) => [make("dt", {}, label), make("dd", {}, text)]);
  return entries.length > 0 && make("dl", {}, entries);
}

function folded(title, ...children) {
  return make("details", {}, make("summary", {}, title), children);
}

function linkTo(parameters, ...children) {
  return make("a", { href: `#${new URLSearchParams(parameters)}` }, children);
}

// Lets a long name break after its punctuation, before it has to break inside a word.
function breakable(name) {
  const pieces = name.split(/(?<=[/:=,#])(?!:)/);
  return pieces.map((piece, index) => [index > 0 && make("wbr", {}), piece]);
}
