// Draws the line of one row in a block: its name, and a link for each of its cells.

function rowLine(block, part) {
  return line(block, part, breakable(nameInBlock(block, part.row.name)), make("small", {}, part.row.title));
}

function memberLine(block, part) {
  const { name, family } = part.row;
  const ownName = name.slice(family.length).replace(/^::/, "");
  const element = line(block, part, breakable(ownName || nameInBlock(block, name)));
  element.className = "member";
  return element;
}

// The block's heading names the directory that all its rows are in.
function nameInBlock(block, name) {
  return block.directory ? name.slice(block.directory.length + 1) : name;
}

function line(block, part, ...name) {
  const heading = make("th", { scope: "row" }, name);
  const worst = worstFirst(part.cells)[0];
  if (needsAttention(worst)) {
    // The cell itself may be scrolled out of sight. Keys reach it there, so they skip this link.
    const shortcut = linkToCell(worst, `${worst.verdict.toUpperCase()} in ${worst.column.label}`);
    heading.append(Object.assign(shortcut, { className: "shortcut", tabIndex: -1 }));
    heading.className = toneOf(worst);
  }
  const entries = part.cells.map((cell) => (cell ? cellEntry(cell, block.filter) : unplannedEntry()));
  return make("tr", {}, heading, entries);
}

function cellEntry(cell, filter) {
  const entry = make("td", { className: toneOf(cell) }, linkToCell(cell, cell.text, make("small", {}, cell.cause)));
  if (filter.isActive) entry.classList.add(isWanted(cell, filter) ? "wanted" : "unwanted");
  return entry;
}

function unplannedEntry() {
  return make("td", { className: "unplanned", title: "not planned" }, "–");
}
