// Draws the links under the headline, which lead to what blocks and what is incomplete.

const TROUBLES_IN_BANNER = 6;
const CELLS_OF_A_TROUBLE = 3;

function drawBanner() {
  const blocking = report.troubles.filter((trouble) => trouble.blocks);
  const incomplete = report.troubles.filter((trouble) => !trouble.blocks);
  fill(
    byId("troubles"),
    troubleList("What blocks", blocking, { verdict: "blocking" }),
    troubleList("What is incomplete", incomplete, { verdict: "incomplete" }),
  );
}

// `filters` are the address parameters of a view that shows everything in the list.
function troubleList(heading, troubles, filters) {
  if (troubles.length === 0) return null;
  const items = troubles.slice(0, TROUBLES_IN_BANNER).map((trouble) => troubleItem(trouble, filters));
  const rest = troubles.length - items.length;
  const toTheRest = troubles.every((trouble) => trouble.bug) ? { view: "bugs", ...filters } : filters;
  if (rest > 0) items.push(make("li", {}, linkTo(toTheRest, `and ${rest.toLocaleString("en")} more`)));
  const tone = troubles[0].blocks ? "blocks" : "incomplete";
  return make("section", { className: tone }, make("h2", {}, heading), make("ul", {}, items));
}

function troubleItem(trouble, filters) {
  const links = [];
  for (const [row, column] of trouble.cells.slice(0, CELLS_OF_A_TROUBLE)) {
    const cell = report.rows[row].cells[column];
    links.push(linkToCell(cell, nameOf(cell)));
  }
  const rest = trouble.cells.length - links.length;
  if (rest > 0) {
    const toTheRest = trouble.bug ? { ...filters, bug: trouble.bug } : filters;
    links.push(linkTo(toTheRest, `and ${counted(rest, "more cell")}`));
  }
  return make("li", {}, make("b", {}, trouble.text), make("div", { className: "links" }, links));
}
