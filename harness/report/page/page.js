"use strict";
// Every string here came from a user or a dying process, so it reaches the page only as a text node.
const { columns, rows } = JSON.parse(document.getElementById("data").textContent);
const [controls, view, count, more, detail] = ["controls", "view", "count", "more", "detail"].map((id) =>
  document.getElementById(id),
);
const VERDICTS = ["new", "changed", "incomplete", "fixed", "known", "ok", "skipped"];
const PAGE = Math.max(25, Math.min(200, Math.floor(2000 / Math.max(1, columns.length))));
const CELLS_OF_A_BUG = 200;
let limit = PAGE;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const factList = (facts) => make("dl", {}, facts.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]));

const byLink = new Map();
for (const row of rows) {
  row.cells.forEach((cell, index) => {
    if (!cell) return;
    const column = columns[index];
    const words = [row.name, row.title, ...row.tags, column.label, cell.text, cell.cause];
    for (const failure of cell.failures) words.push(failure.headline, failure.signature);
    const link = "#" + new URLSearchParams({ scenario: row.name, column: column.label });
    byLink.set(link, Object.assign(cell, { row, column, link, words: words.join(" ").toLowerCase() }));
  });
}

function wantedCells(row) {
  const { text, verdict, differ } = controls.elements;
  const cells = row.cells.filter(Boolean);
  const kind = (cell) => [cell.verdict, ...cell.failures.map((failure) => failure.signature)].join("\n");
  if (differ.checked && new Set(cells.map(kind)).size < 2) return [];
  const words = text.value.toLowerCase().split(/\s+/);
  return cells.filter(
    (cell) => (!verdict.value || cell.verdict === verdict.value) && words.every((word) => cell.words.includes(word)),
  );
}

function matrix(shown) {
  const cellOf = (cell) =>
    cell
      ? make("td", { className: cell.verdict }, make("a", { href: cell.link }, cell.text, make("small", {}, cell.cause)))
      : make("td", { className: "unplanned" }, "not planned");
  const rowOf = (row) =>
    make("tr", {}, make("th", { scope: "row" }, row.name, make("small", {}, row.title)), row.cells.map(cellOf));
  const headings = ["Scenario", ...columns.map((column) => column.label)].map((text) => make("th", { scope: "col" }, text));
  return [make("table", {}, make("thead", {}, make("tr", {}, headings)), make("tbody", {}, shown.map(rowOf)))];
}

function bugsOf(cells) {
  const bugs = new Map();
  for (const cell of cells.sort((a, b) => VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict))) {
    for (const failure of cell.failures) {
      if (!bugs.has(failure.signature)) bugs.set(failure.signature, { failure, verdict: cell.verdict, cells: [] });
      bugs.get(failure.signature).cells.push(cell);
    }
  }
  return [...bugs.values()];
}

function bugCard({ failure, verdict, cells }) {
  const item = (cell) => make("li", {}, make("a", { href: cell.link }, `${cell.row.name} in ${cell.column.label}`), ` ${cell.text}`);
  const rest = cells.length > CELLS_OF_A_BUG && make("li", {}, "Filter to see the rest.");
  return make(
    "section",
    { className: `bug ${verdict}` },
    make("h2", {}, `${verdict}: ${failure.signature}`),
    make("p", {}, failure.explanation),
    make(
      "details",
      { open: cells.length <= 5 },
      make("summary", {}, counted(cells.length, "cell")),
      make("ul", {}, cells.slice(0, CELLS_OF_A_BUG).map(item), rest),
    ),
  );
}

function render() {
  const bySignature = controls.elements.view.value === "signatures";
  const found = bySignature ? bugsOf(rows.flatMap(wantedCells)) : rows.filter((row) => wantedCells(row).length);
  const shown = found.slice(0, limit);
  view.replaceChildren(...(bySignature ? shown.map(bugCard) : matrix(shown)));
  count.textContent = `Showing ${shown.length} of ${counted(found.length, bySignature ? "signature" : "scenario")}.`;
  more.hidden = shown.length === found.length;
}

function stepList(steps, failures) {
  const item = (text, fatal) => make("li", { className: fatal ? "fatal" : "" }, text, fatal && "  ◀ failed here");
  const items = steps.map((text, index) => item(text, failures.some((failure) => failure.step === index + 1)));
  return make("ol", {}, items, failures.some((failure) => failure.atExit) && item("(process exit)", true));
}

function failureParts(failure, prefix) {
  const block = ([name, text]) =>
    make("details", { open: !/Registers|JVM/.test(name) }, make("summary", {}, name), make("pre", { tabIndex: 0 }, text));
  return [
    make("h3", {}, `${prefix}${failure.headline}, ${counted(failure.count, "time")}`),
    make("p", {}, failure.explanation),
    factList(failure.facts),
    ...failure.blocks.map(block),
  ];
}

function showLinkedCell() {
  const cell = byLink.get(location.hash);
  if (!cell) return detail.close();
  const { row, column } = cell;
  const issue = /^https?:\/\//.test(row.issue) ? make("a", { href: row.issue, rel: "noreferrer" }, row.issue) : row.issue;
  const parts = [
    make("button", { onclick: () => detail.close() }, "Close"),
    make("h2", { id: "detail-title" }, `${cell.text}: ${row.name} in ${column.label}`),
    make("p", {}, row.title, " ", issue),
    factList(cell.facts),
    row.steps.length && [make("h3", {}, "Steps"), stepList(row.steps, cell.failures)],
    cell.failures.flatMap((failure) => failureParts(failure, "")),
    cell.cold.flatMap((failure) => failureParts(failure, "Run again cold: ")),
    cell.rerun && [make("h3", {}, "Rerun"), make("pre", {}, cell.rerun)],
    [make("h3", {}, "Environment"), factList(column.facts)],
  ];
  detail.replaceChildren(...parts.flat().filter(Boolean));
  if (!detail.open) detail.showModal();
}

// Arrow keys move between cells, since a large matrix has too many to tab through.
view.addEventListener("keydown", (event) => {
  const [down, right] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  let cell = down !== undefined && event.target.closest("td");
  if (cell) event.preventDefault();
  while (cell) {
    cell = cell.closest("table").rows[cell.parentElement.rowIndex + down]?.cells[cell.cellIndex + right];
    if (cell?.querySelector("a")) return cell.querySelector("a").focus();
  }
});
controls.elements.verdict.append(...VERDICTS.map((verdict) => make("option", {}, verdict)));
controls.addEventListener("submit", (event) => event.preventDefault());
controls.addEventListener("input", () => ((limit = PAGE), render()));
controls.elements.verdict.addEventListener("change", render);
more.addEventListener("click", () => ((limit += 5 * PAGE), render()));
detail.addEventListener("close", () => detail.open || history.replaceState(null, "", location.href.split("#")[0]));
window.addEventListener("hashchange", showLinkedCell);
render();
showLinkedCell();
