// Loads the report's records, which records.py describes, and has the functions on cells that all views share.

const report = JSON.parse(byId("data").textContent);
const VERDICTS = ["new", "changed", "incomplete", "fixed", "known", "ok", "skipped"];
const URGENCY = { blocking: 0, incomplete: 1, notable: 2, pass: 3 };
const cellsOfBug = new Map();

for (const row of report.rows) {
  for (const [index, cell] of row.cells.entries()) {
    if (cell) indexCell(cell, row, report.columns[index]);
  }
}

function indexCell(cell, row, column) {
  cell.row = row;
  cell.column = column;
  for (const { bug } of cell.failures) {
    if (!bug) continue;
    if (!cellsOfBug.has(bug)) cellsOfBug.set(bug, new Set());
    cellsOfBug.get(bug).add(cell);
  }
}

// Returns the code of a row's steps. A step has none here if its label shows it all.
function codeOf(row) {
  return report.code[row.code] ?? [];
}

// Returns the class that colours a cell. Under --strict a `fixed` cell blocks, so the verdict is not enough.
function toneOf(cell) {
  return cell.blocks ? "blocks" : cell.verdict;
}

// Returns a failure's own verdict, and whether it blocks. A failure can be known even in a cell that blocks.
function standingOf(cell, failure) {
  return failure.is_known && !failure.decides ? { verdict: "known", blocks: false } : cell;
}

function needsAttention(cell) {
  return cell.blocks || cell.verdict === "incomplete";
}

// Known and fixed cells, and the answers of scaffolds, are notable: they need no attention, but they are no plain pass.
function urgencyOf(cell) {
  if (cell.blocks) return URGENCY.blocking;
  if (cell.verdict === "incomplete") return URGENCY.incomplete;
  return cell.is_pass ? URGENCY.pass : URGENCY.notable;
}

function worstFirst(cells) {
  const rank = (cell) => VERDICTS.indexOf(cell.verdict);
  return cells.filter(Boolean).sort((one, other) => other.blocks - one.blocks || rank(one) - rank(other));
}

function nameOf(cell) {
  return `${cell.row.name} in ${cell.column.label}`;
}

function linkToCell(cell, ...children) {
  return linkTo({ scenario: cell.row.name, column: cell.column.label }, children);
}

// Returns a scenario's cell in a column, or its worst cell if no column is given.
// A column's plain name matches too, because its label gains a platform when results are merged.
function findCell(scenario, column) {
  const row = report.rows.find((each) => each.name === scenario);
  if (!row) return undefined;
  const cells = worstFirst(row.cells);
  if (!column) return cells[0];
  return cells.find((cell) => cell.column.label === column) ?? cells.find((cell) => cell.column.name === column);
}
