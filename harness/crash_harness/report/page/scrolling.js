// Keeps what matters in the matrix on the screen: the focus, the filter's first match, and the cells in trouble.

function blockBoxes() {
  return [...document.querySelectorAll(".block")];
}

// A block that is wider than the screen scrolls in a box of its own. Any other scrolls with the page.
function markWideBlocks() {
  const boxes = blockBoxes();
  const areTooWide = boxes.map((box) => box.firstChild.offsetWidth > box.offsetWidth);
  for (const [index, box] of boxes.entries()) box.classList.toggle("too-wide", areTooWide[index]);
}

// Returns a function that scrolls the blocks back to where they are now, after they have been drawn again.
function saveScrolling() {
  const positions = blockBoxes().map((box) => [box.scrollLeft, box.scrollTop]);
  return () => blockBoxes().forEach((box, index) => box.scrollTo(...(positions[index] ?? [0, 0])));
}

// Returns how much the names of rows cover at a block's left edge. On a phone they stand above the cells instead.
function namesWidth(box) {
  const [corner, firstColumn] = box.querySelector("tr").cells;
  return firstColumn.offsetTop > corner.offsetTop ? 0 : corner.offsetWidth;
}

// Scrolls each block to a match or a cell in trouble, and best to both. It moves only sideways, to keep the banner.
function scrollToFirstCells() {
  for (const box of document.querySelectorAll(".too-wide")) {
    const choices = ["td.wanted:is(.blocks, .incomplete)", "td.wanted", "td:is(.blocks, .incomplete)"];
    const entry = choices.map((selector) => box.querySelector(selector)).find(Boolean);
    if (!entry) continue;
    const left = entry.getBoundingClientRect().left - box.getBoundingClientRect().left;
    if (left + entry.offsetWidth > box.clientWidth) box.scrollLeft += left - namesWidth(box) - 1;
  }
}

// The banner, or a phone's keyboard, can leave no room for what the filter finds.
function scrollToFirstMatch() {
  const match = document.querySelector("td.wanted, .bug h2");
  if (match && match.getBoundingClientRect().bottom > visualViewport.height) controls.scrollIntoView();
}

function keepFocusInSight(event) {
  // Scrolling under a pointer that is pressed would take its click elsewhere.
  if (!event.target.matches("a:focus-visible, button:focus-visible")) return;
  // The browser does not know how much the names of rows and columns cover.
  const box = event.target.closest(".block");
  const topOf = (element) => element.getBoundingClientRect().top;
  const nameAbove = topOf(event.target) - topOf(event.target.closest("tr"));
  box.style.setProperty("--names-height", `${box.querySelector("thead").offsetHeight + nameAbove + 2}px`);
  box.style.setProperty("--names-width", `${namesWidth(box) + 2}px`);
  event.target.scrollIntoView({ block: "nearest", inline: "nearest" });
}
