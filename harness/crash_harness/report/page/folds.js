// Decides which rows of a block are shown, and folds the others into lines that count their cells.
// The rows of a suite, or of one scenario's parameters, are a family and fold under its name.

const SMALL_FAMILY = 6;
const ROWS_OF_A_FAMILY = 20;
const FEWEST_FOLDED_FAMILIES = 4;
const FAMILIES_OF_A_QUIET_BLOCK = 3; // A block with nothing urgent still names a few rows, to show what it is about.

// These hold what the reader has opened or closed: how many rows to show of a family, and which blocks to show whole.
const chosenRowCounts = new Map();
const openedBlocks = new Set();

function forgetFolds() {
  chosenRowCounts.clear();
  openedBlocks.clear();
}

// Returns about `room` lines at most, and the parts of rows that these lines show or count.
function blockLines(block, laterBlocks, room) {
  const families = familiesOf(block);
  const unfoldedCount = unfoldedFamilyCount(block, families, laterBlocks);
  const lines = [];
  const parts = [];
  for (const family of families.slice(0, unfoldedCount)) {
    if (lines.length >= room) return { lines, parts: parts.flat() };
    lines.push(...familyLines(block, family));
    parts.push(family.parts);
  }
  const rest = families.slice(unfoldedCount).flatMap((family) => family.parts);
  if (rest.length > 0) lines.push(restLine(block, rest, () => openedBlocks.add(block.number)));
  return { lines, parts: block.parts };
}

// Rows come worst first, so each family takes the place of its worst.
function familiesOf(block) {
  const families = new Map();
  for (const part of block.parts) {
    const name = part.row.family;
    if (!families.has(name)) families.set(name, { name, key: `${block.number} ${name}`, parts: [] });
    families.get(name).parts.push(part);
  }
  return [...families.values()];
}

// A block folds its last rows if they would push something more urgent, in a later block, down the page.
function unfoldedFamilyCount(block, families, laterBlocks) {
  if (block.filter.isActive || openedBlocks.has(block.number) || laterBlocks.length === 0) return families.length;
  const worstLater = Math.min(...laterBlocks.map((later) => later.parts[0].urgency));
  const urgent = families.filter((family) => family.parts[0].urgency <= worstLater);
  const count = urgent.length || FAMILIES_OF_A_QUIET_BLOCK;
  return families.length - count < FEWEST_FOLDED_FAMILIES ? families.length : count;
}

function familyLines(block, family) {
  if (family.parts.length === 1) return [rowLine(block, family.parts[0])];
  const count = chosenRowCounts.get(family.key) ?? usualRowCount(family, block.filter);
  const show = (wanted) => () => chosenRowCounts.set(family.key, wanted);
  if (count === 0) return [closedFamilyLine(block, family, show(ROWS_AT_A_TIME))];
  const lines = [openFamilyLine(block, family, show(0))];
  for (const part of family.parts.slice(0, count)) lines.push(memberLine(block, part));
  const rest = family.parts.slice(count);
  if (rest.length > 0) {
    lines.push(restLine(block, rest, show(count + ROWS_AT_A_TIME)));
    lines.at(-1).classList.add("member");
  }
  return lines;
}

// Returns how many rows a family shows at first. A suite's passing tests are only counted.
// A few passing combinations are shown beside a failing one, because their values tell what makes it fail.
function usualRowCount(family, filter) {
  if (filter.isActive) return ROWS_OF_A_FAMILY;
  const { parts } = family;
  const notable = parts.filter((part) => part.urgency < URGENCY.pass).length;
  if (notable > 0 && parts.length <= SMALL_FAMILY && !parts[0].row.is_test) return parts.length;
  return Math.min(notable, ROWS_OF_A_FAMILY);
}

function closedFamilyLine(block, family, open) {
  const heading = familyHeading(block, family, false, open);
  return make("tr", { className: "family" }, heading, tallyEntries(block, family.parts, open));
}

function openFamilyLine(block, family, close) {
  const filler = make("td", { className: "filler", colSpan: block.columns.length });
  return make("tr", { className: "family" }, familyHeading(block, family, true, close), filler);
}

function familyHeading(block, family, isOpen, toggle) {
  const size = make("span", { className: "size" }, counted(family.parts.length, nounOf(family.parts)));
  const titles = new Set(family.parts.map((part) => part.row.title));
  const title = titles.size === 1 && make("small", {}, ...titles);
  const button = foldButton(toggle, breakable(nameInBlock(block, family.name)), " ", size, title);
  button.setAttribute("aria-expanded", isOpen);
  return make("th", { scope: "row" }, button);
}

function restLine(block, parts, open) {
  const heading = make("th", { scope: "row" }, foldButton(open, counted(parts.length, `more ${nounOf(parts)}`)));
  return make("tr", { className: "rest" }, heading, tallyEntries(block, parts, open));
}

function nounOf(parts) {
  return parts.every((part) => part.row.is_test) ? "test" : "row";
}

function tallyEntries(block, parts, open) {
  return block.columns.map((_, index) => tallyEntry(worstFirst(parts.map((part) => part.cells[index])), open));
}

// Sums up the folded cells of one column, as in "2 NEW" over "10 ok".
function tallyEntry(cells, open) {
  if (cells.length === 0) return unplannedEntry();
  const counts = new Map();
  for (const cell of cells) {
    const word = needsAttention(cell) ? cell.verdict.toUpperCase() : cell.verdict;
    counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  const [worst, ...others] = [...counts].map(([word, count]) => `${count.toLocaleString("en")} ${word}`);
  const button = foldButton(open, worst, make("small", {}, others.join(", ")));
  button.tabIndex = -1; // The arrows stop here, but Tab needs only the one button of each fold.
  // A fixed cell sorts before a known one, but a count that holds a crash must not be green.
  const colouring = cells.find((cell) => needsAttention(cell) || cell.verdict === "known") ?? cells[0];
  return make("td", { className: `tally ${toneOf(colouring)}` }, button);
}

function foldButton(changeFold, ...children) {
  function choose(event) {
    const place = allLines().indexOf(event.currentTarget.closest("tr"));
    const column = columnOf(event.currentTarget);
    changeFold();
    redraw();
    // The button is gone, so the focus goes to the line that took its place.
    focusInColumn(allLines()[place], column, { preventScroll: true });
  }
  return make("button", { onclick: choose }, children);
}
