// Draws the view by bug, in which each bug has a card that lists its cells.

const CELLS_ON_A_CARD = 200;
const CELLS_ON_AN_OPEN_CARD = 5;

function bugsView(filter, limit) {
  const cells = worstFirst(report.rows.flatMap((row) => row.cells));
  const bugs = new Map();
  for (const cell of cells) {
    for (const failure of cell.failures) {
      if (!isFailureWanted(cell, failure, filter)) continue;
      if (!bugs.has(failure.bug)) bugs.set(failure.bug, new Map());
      const failureByCell = bugs.get(failure.bug);
      if (!failureByCell.has(cell)) failureByCell.set(cell, failure);
    }
  }
  // Bugs are numbered worst first.
  const numbers = [...bugs.keys()].sort((one, other) => one - other);
  const cards = numbers.slice(0, limit).map((number) => bugCard(number, [...bugs.get(number)]));
  return { element: make("div", {}, cards), shown: cards.length, total: numbers.length, noun: "bug" };
}

function bugCard(number, sightings) {
  const [cell, failure] = sightings.find(([, each]) => each.decides) ?? sightings[0];
  const items = [];
  for (const [eachCell, eachFailure] of sightings.slice(0, CELLS_ON_A_CARD)) {
    const count = eachCell.runs > 1 && `, ${eachFailure.seen}`;
    const { verdict } = standingOf(eachCell, eachFailure);
    items.push(make("li", {}, linkToCell(eachCell, nameOf(eachCell)), ` ${verdict}`, count));
  }
  if (sightings.length > items.length) items.push(make("li", {}, linkTo({ bug: number }, "All of them, in the matrix")));
  const list = folded(counted(sightings.length, "cell"), make("ul", {}, items));
  list.open = sightings.length <= CELLS_ON_AN_OPEN_CARD;
  const standing = standingOf(cell, failure);
  return make(
    "section",
    { className: `bug ${toneOf(standing)}` },
    make("h2", {}, `${standing.verdict}: ${failure.headline}`),
    make("p", {}, failure.explanation),
    factList(failure.facts),
    list,
  );
}
