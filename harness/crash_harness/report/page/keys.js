// Lets the arrow keys move the focus in the matrix, which can have too many cells to tab through.

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

// Up and Down remember their column while they pass over lines, or whole blocks, that have nothing in it.
let chosenColumn = null;

function moveByArrow(event) {
  const isBrowsersKey = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  const entry = event.target.closest("td, th");
  if (isBrowsersKey || !entry || !ARROWS[event.key]) return;
  event.preventDefault();
  const [down, right] = ARROWS[event.key];
  if (down) moveToNextLine(entry.parentElement, down);
  else moveInLine(entry, right);
}

function moveToNextLine(line, step) {
  const lines = allLines();
  const next = lines[lines.indexOf(line) + step];
  if (next) focusInColumn(next, chosenColumn);
}

function focusInColumn(line, column, options) {
  nearestStop(line, column).focus(options);
  chosenColumn = column;
}

function moveInLine(entry, step) {
  const ahead = stopsOf(entry.parentElement).filter((stop) => (positionOf(stop) - entry.cellIndex) * step > 0);
  ahead.at(step > 0 ? 0 : -1)?.focus();
}

function allLines() {
  return [...byId("matrix").querySelectorAll("tbody tr")];
}

// Returns the places of a line at which the arrows stop. Every line has at least one.
function stopsOf(line) {
  return [...line.querySelectorAll("button, td > a")];
}

function positionOf(stop) {
  return stop.closest("td, th").cellIndex;
}

function headingsAbove(element) {
  return [...element.closest("table").rows[0].cells];
}

// In a block that lacks the column, the column at the same position stands in for it.
function nearestStop(line, column) {
  const heading = headingsAbove(line).find((each) => each.dataset.column === column.label);
  const distance = (stop) => Math.abs(positionOf(stop) - (heading?.cellIndex ?? column.position));
  return stopsOf(line).reduce((nearest, stop) => (distance(stop) <= distance(nearest) ? stop : nearest));
}

function columnOf(stop) {
  const position = positionOf(stop);
  return { label: headingsAbove(stop)[position].dataset.column, position };
}

function rememberColumn(event) {
  const isInTable = event.target.closest("td, th"); // A block that scrolls can take the focus itself.
  if (isInTable) chosenColumn = columnOf(event.target);
}
