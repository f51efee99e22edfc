// Draws the dialog of an opened cell, with its evidence and the command that runs it again.

const detail = byId("detail");

function openCell(cell) {
  const { row, column } = cell;
  const heading = make(
    "header",
    { className: toneOf(cell) },
    make("h2", { id: "detail-title" }, make("b", {}, cell.text), ` ${nameOf(cell)}`),
    make("button", { onclick: () => detail.close() }, "Close"),
  );
  const body = make(
    "div",
    { className: "body" },
    (row.title || row.issue) && make("p", {}, row.title, " ", issueLink(row.issue)),
    cell.rerun && command("Run it again:", cell.rerun),
    cell.guard_rerun && command(`Hint: ${report.guard_hint}`, cell.guard_rerun),
    cell.explore && command(`Next: ${report.explore_hint}`, cell.explore),
    factList(cell.facts),
    cell.failures.map((failure, index) => failureSection(cell, failure, index === 0)),
    cell.cold.map((failure) => folded(`Run again cold: ${failure.headline}`, evidenceOf(cell, failure))),
    cell.failures.length === 0 && stepList(row, {}),
    column.facts.length > 0 && [make("h3", {}, "Environment"), factList(column.facts)],
  );
  fill(detail, heading, body);
  if (!detail.open) detail.showModal();
  (body.querySelector(".command button") ?? heading.querySelector("button")).focus();
}

function issueLink(issue) {
  if (!/^https?:\/\//.test(issue)) return issue;
  return make("a", { href: issue, rel: "noreferrer" }, issue);
}

function command(label, text) {
  const code = make("code", {}, text);
  const button = make("button", { ariaLive: "polite" }, "Copy");
  button.onclick = async () => {
    // The command stays selected, so that Ctrl+C works where the page may not use the clipboard.
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  };
  return make("div", { className: "command" }, make("small", {}, label), code, button);
}

// A failure that gave the cell its verdict starts open. A known failure beside it is marked as such, and folded.
function failureSection(cell, failure, isFirst) {
  const isCounted = cell.runs > 1 || cell.failures.length > 1;
  const title = [make("b", {}, failure.headline), isCounted && ` ${failure.seen}`];
  const section = folded(title, evidenceOf(cell, failure));
  section.className = `failure ${toneOf(standingOf(cell, failure))}`;
  section.open = isFirst || failure.decides;
  return section;
}

function evidenceOf(cell, failure) {
  const sharing = cellsOfBug.get(failure.bug)?.size ?? 0;
  return [
    make("p", {}, failure.explanation),
    factList(failure.facts),
    sharing > 1 && make("p", {}, linkTo({ bug: failure.bug }, `${counted(sharing, "cell")} have this bug`)),
    stepList(cell.row, failure),
    failure.stacks.map((number) => stackSection(report.stacks[number])),
    failure.output && [make("h3", {}, "Output"), outputBox(failure.output)],
    failure.appendices.map(([title, text]) => folded(title, make("pre", { tabIndex: 0 }, text))),
  ];
}

function stepList(row, failure) {
  if (row.steps.length === 0) return null;
  const code = codeOf(row);
  const items = row.steps.map((label, index) => stepItem(label, code[index], failure.step === index + 1));
  if (failure.at_exit) items.push(stepItem("(process exit)", "", true));
  return [make("h3", {}, "Steps"), make("ol", {}, items)];
}

// A step of several lines unfolds from its label, so that long code does not push the stack off the screen.
function stepItem(label, code, isFatal) {
  const title = [label, isFatal && "  ◀ failed here"];
  const content = code ? folded(title, make("pre", { className: "code", tabIndex: 0 }, code)) : title;
  return make("li", { className: isFatal ? "fatal" : "" }, content);
}

function stackSection(stack) {
  const items = stack.frames.map((frame, index) => frameItem(frame, index === stack.blamed));
  const rest = items.slice(stack.folded_from);
  return make(
    "section",
    { className: "stack" },
    make("h3", {}, stack.title),
    make("ol", { start: 0 }, items.slice(0, stack.folded_from)),
    rest.length > 0 && folded(counted(rest.length, "more frame"), make("ol", { start: stack.folded_from }, rest)),
    stack.cut && make("p", { className: "cut" }, stack.cut),
  );
}

function frameItem(frame, isBlamed) {
  return make(
    "li",
    { className: isBlamed ? "blamed" : "" },
    frame.name,
    frame.source && [" ", make("span", { className: "source" }, `at ${frame.source}`)],
    frame.inlined && [" ", make("span", { className: "tag" }, "inlined")],
    frame.place && [" ", make("span", { className: "place" }, frame.place)],
  );
}

// The style sheet starts this box at its end, where a dying process prints its last message.
function outputBox(text) {
  return make("div", { className: "output", tabIndex: 0 }, make("pre", {}, text));
}
