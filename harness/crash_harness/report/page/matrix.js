// Draws the matrix, as a table for each block. A block has some of the columns, and the rows with cells in them.

// Drawing every cell of a large run at once would take seconds.
const MOST_COLUMNS = Math.max(1, ...report.blocks.map((block) => block.columns.length));
const ROWS_AT_A_TIME = Math.max(25, Math.min(200, Math.floor(2000 / MOST_COLUMNS)));

function matrixView(filter, limit) {
  const blocks = report.blocks.map((block, number) => filteredBlock(block, number, filter));
  const matching = blocks.filter((block) => block.parts.length > 0);
  const tables = [];
  const reached = new Set();
  let room = limit;
  for (const [index, block] of matching.entries()) {
    if (room <= 0) break;
    const { lines, parts } = blockLines(block, matching.slice(index + 1), room);
    tables.push(blockTable(block, lines));
    for (const part of parts) reached.add(part.row);
    room -= lines.length;
  }
  const element = make("div", { id: "matrix", onkeydown: moveByArrow }, tables);
  element.addEventListener("focusin", rememberColumn);
  element.addEventListener("focusin", keepFocusInSight);
  const total = new Set(matching.flatMap((block) => block.parts.map((part) => part.row))).size;
  return { element, shown: reached.size, total, noun: "scenario" };
}

// Returns a block without the rows and columns in which no cell matches the filter.
// Each of its `parts` is the part of one row that is in these columns.
function filteredBlock(block, number, filter) {
  const hasMatch = (row, column) => Boolean(row.cells[column]) && isWanted(row.cells[column], filter);
  const allRows = block.rows.map((index) => report.rows[index]);
  const rows = allRows.filter((row) => block.columns.some((column) => hasMatch(row, column)));
  const columns = block.columns.filter((column) => rows.some((row) => hasMatch(row, column)));
  const parts = rows.map((row) => partOf(row, columns));
  return {
    number,
    filter,
    directory: block.directory,
    columns: columns.map((index) => report.columns[index]),
    parts: parts.sort((one, other) => one.urgency - other.urgency),
  };
}

function partOf(row, columns) {
  const cells = columns.map((column) => row.cells[column]);
  return { row, cells, urgency: Math.min(...cells.filter(Boolean).map(urgencyOf)) };
}

function blockTable(block, lines) {
  const corner = make("th", { scope: "col" }, block.directory ? `${block.directory}/` : "Scenario");
  corner.classList.toggle("directory", Boolean(block.directory));
  const headings = make("tr", {}, corner, block.columns.map(columnHeading));
  const table = make("table", {}, make("thead", {}, headings), make("tbody", {}, lines));
  table.style.setProperty("--columns", block.columns.length);
  return make("div", { className: "block" }, table);
}

// A label such as java-guard[maven=org.tensorflow:tensorflow-core-platform:0.3.1] is shown whole.
// Its parameters are set smaller under the name, so that they do not widen the column.
function columnHeading(column) {
  const [, name, parameters] = column.label.match(/^([^[]*)(.*)$/s);
  const heading = make("th", { scope: "col" }, breakable(name), parameters && make("small", {}, breakable(parameters)));
  heading.dataset.column = column.label;
  return heading;
}
