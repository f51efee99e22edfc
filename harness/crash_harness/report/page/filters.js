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
  return filter.words.every((word) => placeMentions(cell, word) || resultMentions(cell, word));
}

// The view by bug judges each failure by itself, so that one bug's words or verdict do not bring up its neighbours.
function isFailureWanted(cell, failure, filter) {
  if (!failure.bug) return false;
  if (filter.differ && !cell.row.differs) return false;
  if (filter.verdict && !hasVerdict(standingOf(cell, failure), filter.verdict)) return false;
  if (filter.bug && failure.bug !== filter.bug) return false;
  return filter.words.every((word) => placeMentions(cell, word) || failureMentions(failure, word));
}

function hasVerdict({ verdict, blocks }, wanted) {
  return wanted === "blocking" ? blocks : verdict === wanted;
}

// The texts to search are made at the first search, so that a large report opens quickly.
function placeMentions({ row, column }, word) {
  const code = codeOf(row);
  row.searched ??= searchable([row.name, row.title, ...row.tags, ...row.steps]);
  code.searched ??= searchable(code);
  column.searched ??= searchable([column.label]);
  return [row, code, column].some((part) => part.searched.includes(word));
}

function resultMentions(cell, word) {
  cell.searched ??= searchable([cell.text, cell.cause, ...textsOf(cell.facts)]);
  if (cell.searched.includes(word)) return true;
  return [...cell.failures, ...cell.cold].some((failure) => failureMentions(failure, word));
}

function failureMentions(failure, word) {
  failure.searched ??= searchable([failure.headline, failure.explanation, failure.output, ...textsOf(failure.facts)]);
  return failure.searched.includes(word) || failure.stacks.some((number) => stackMentions(report.stacks[number], word));
}

function stackMentions(stack, word) {
  stack.searched ??= searchable(stack.frames.map((frame) => `${frame.name} ${frame.place} ${frame.source}`));
  return stack.searched.includes(word);
}

function textsOf(facts) {
  return facts.map(([, text]) => text);
}

function searchable(texts) {
  return texts.join("\n").toLowerCase();
}
