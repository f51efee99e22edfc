// Keeps the address, the controls and what is drawn in step. An address names either a cell, or a view and its filters.

let limit = ROWS_AT_A_TIME;
let drawnFor = null; // This holds the controls as they were when the view was drawn.

// Draws the same view again, and keeps its scroll position.
function redraw() {
  const restoreScrolling = saveScrolling();
  draw();
  restoreScrolling();
}

function draw() {
  const filter = currentFilter();
  const view = controls.elements.view.value === "bugs" ? bugsView : matrixView;
  const { element, shown, total, noun } = view(filter, limit);
  fill(byId("view"), element);
  markWideBlocks();
  const count = `Showing ${shown.toLocaleString("en")} of ${counted(total, noun)}.`;
  byId("count").textContent = total === 0 && filter.isActive ? `No ${noun} matches these filters.` : count;
  byId("more").hidden = shown === total;
  byId("clear").hidden = !filter.isActive;
  showMessage(byId("only-bug"), filter.bug ? `Only the cells with this bug: ${headlineOfBug(filter.bug)}` : "");
}

function headlineOfBug(number) {
  const [cell] = cellsOfBug.get(number) ?? [];
  return cell?.failures.find((failure) => failure.bug === number).headline ?? "none in this report";
}

function showMessage(paragraph, text) {
  paragraph.textContent = text;
  paragraph.hidden = !text;
}

// Closing a cell changes no control, and so leaves the focus and the folds as they were.
function drawIfChanged() {
  const wanted = readControls().toString();
  if (wanted === drawnFor) return;
  drawnFor = wanted;
  limit = ROWS_AT_A_TIME;
  forgetFolds();
  draw();
  scrollToFirstCells();
}

// Puts the controls into the address. The history entry is replaced, so that typing a filter adds no Back steps.
function followControls() {
  const parameters = readControls().toString();
  const page = location.href.split("#")[0];
  history.replaceState({ isOverView: false }, "", parameters ? `${page}#${parameters}` : page);
  showMessage(byId("notice"), "");
  drawIfChanged();
}

function applyFilters() {
  followControls();
  scrollToFirstMatch();
}

function clearFilters() {
  setControls(new URLSearchParams({ view: controls.elements.view.value }));
  followControls();
  controls.elements.text.focus();
}

function linkedCell() {
  // A link that was typed may have a plain "+", which would otherwise stand for a space.
  for (const hash of [location.hash, location.hash.replaceAll("+", "%2B")]) {
    const parameters = new URLSearchParams(hash.slice(1));
    const cell = findCell(parameters.get("scenario"), parameters.get("column"));
    if (cell) return cell;
  }
  return undefined;
}

function followAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const cell = linkedCell();
  const isNewStep = history.state === null;
  const wasDrawn = drawnFor !== null;
  // A cell that was opened from the view is closed by going back, so that Back has no step that does nothing.
  if (isNewStep) history.replaceState({ isOverView: Boolean(cell) && wasDrawn && !detail.open }, "");
  if (!cell) setControls(parameters);
  drawIfChanged();
  const complaint = cell ? "" : complaintAbout(parameters);
  showMessage(byId("notice"), complaint);
  if (cell) return openCell(cell);
  detail.close();
  // The banner can fill a small screen, and then a link in it would seem to do nothing.
  if (complaint || (isNewStep && location.hash)) document.querySelector("main").scrollIntoView();
}

function complaintAbout(parameters) {
  if (parameters.has("scenario")) {
    const column = parameters.has("column") ? ` in ${parameters.get("column")}` : "";
    return `This report has no cell for ${parameters.get("scenario")}${column}.`;
  }
  const isUnderstood = [...parameters.keys()].every((name) => name === "view" || FILTERS.includes(name));
  return isUnderstood ? "" : `This report has nothing at ${location.hash}.`;
}

function leaveClosedCell() {
  const addressHasMovedOn = detail.open || !linkedCell();
  if (addressHasMovedOn) return;
  if (history.state?.isOverView) history.back();
  else followControls();
}

function showMore() {
  limit += 5 * ROWS_AT_A_TIME;
  redraw();
}

controls.elements.verdict.append(...VERDICTS.map((verdict) => make("option", {}, verdict)));
controls.addEventListener("submit", (event) => event.preventDefault());
// The filter box also fires "change" when it loses the focus, by which time Back may have brought another address.
controls.addEventListener("input", applyFilters);
byId("clear").addEventListener("click", clearFilters);
byId("more").addEventListener("click", showMore);
detail.addEventListener("close", leaveClosedCell);
window.addEventListener("hashchange", followAddress);
window.addEventListener("resize", markWideBlocks);
drawBanner();
followAddress();
