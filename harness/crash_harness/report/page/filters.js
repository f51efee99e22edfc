// Reads and sets the filter controls, and decides which cells match them.

const controls = byId("controls");
const FILTERS = ["text", "verdict", "differ", "bug"];

// Returns the controls as the parameters of an address, without those that are at their defaults.
function readControls() {
  const chosen = [...new FormData(controls)].filter(([, value]) => value);
  const parameters = new URLSearchParams(chosen);
  if (parameters.get("view") === "matrix") parameters.delete("view");
  return parameters;
}

function setControls(parameters) {
  const { view, text, verdict, differ, bug } = controls.elements;
  view.value = parameters.get("view") === "bugs" ? "bugs" : "matrix";
  text.value = parameters.get("text") ?? "";
  verdict.value = parameters.get("verdict") ?? "";
  if (verdict.selectedIndex < 0) verdict.value = "";
  differ.checked = parameters.has("differ");
  bug.value = parameters.get("bug") ?? "";
}

function currentFilter() {
  const parameters = readControls();
  return {
    isActive: FILTERS.some((name) => parameters.has(name)),
    words: (parameters.get("text") ?? "").toLowerCase().split(/\s+/).filter(Boolean),
    verdict: parameters.get("verdict"),
    differ: parameters.has("differ"),
    bug: Number(parameters.get("bug")),
  };
}

function isWanted(cell, filter) {
  if (filter.differ && !cell.row.differs) return false;
  if (filter.verdict && !hasVerdict(cell, filter.verdict)) return false;
  if (filter.bug && !cellsOfBug.get(filter.bug)?.has(cell)) return false;
  return filter.words.every((word) => mentions(cell, word));
}

function hasVerdict(cell, verdict) {
  return verdict === "blocking" ? cell.blocks : cell.verdict === verdict;
}

// The texts to search are made at the first search, so that a large report opens quickly.
function mentions(cell, word) {
  cell.searched ??= textOfCell(cell);
  if (cell.searched.includes(word)) return true;
  for (const failure of [...cell.failures, ...cell.cold]) {
    for (const number of failure.stacks) {
      const stack = report.stacks[number];
      stack.searched ??= textOfStack(stack);
      if (stack.searched.includes(word)) return true;
    }
  }
  return false;
}

function textOfCell(cell) {
  const { row, column } = cell;
  const texts = [row.name, row.title, ...row.tags, ...row.steps, column.label, cell.text, cell.cause];
  const facts = [...cell.facts];
  for (const failure of [...cell.failures, ...cell.cold]) {
    texts.push(failure.headline, failure.explanation, failure.output);
    facts.push(...failure.facts);
  }
  texts.push(...facts.map(([, text]) => text));
  return texts.join("\n").toLowerCase();
}

function textOfStack(stack) {
  const texts = stack.frames.map((frame) => `${frame.name} ${frame.place} ${frame.source}`);
  return texts.join("\n").toLowerCase();
}
