/* The lines on this page: searched, filtered, folded, and shown a few hundred at a time. */
/* global about, emit, byId, choose, command, count, data, digits, fill, fillSelect, groupBy, launchKey, launchName,
   logName, logs, make, onEvent, rangeText, remember */
/* exported startLines */

const PAGE_SIZE = 300;
const TEXT_FIELDS = ["search", "log", "kernel", "number", "block", "thread"];
const lineView = { rows: [], start: 0, pattern: null, isWhole: true, searched: "", marked: null };

const field = (id) => byId(id).value.trim();

/* Reads `N`, `N-M`, `N-` or `*`, with commas between, as the command line does. */
function parseRanges(text) {
  return text.split(",").map((part) => {
    const parts = /^(?:\*|(\d+)(-(\d*))?)$/.exec(part);
    if (!parts) throw new SyntaxError("expected N, N-M, N- or *, with commas between");
    const [, low = 0, dash, high] = parts;
    return [Number(low), part === "*" || (dash && !high) ? Infinity : Number(high || low)];
  });
}

const isWithin = (value, [low, high]) => value >= low && value <= high;

function indexTest(name) {
  const ranges = parseRanges(field(name));
  if (ranges.length > 3) throw new SyntaxError("expected X, Y and Z at most");
  return (line) => line[name] && ranges.every((range, axis) => isWithin(line[name][axis], range));
}

function searchTest() {
  const { value } = byId("search");
  const isRegex = byId("regex").checked;
  const pattern = new RegExp(isRegex ? value : value.replace(/[^\w\s]/g, "\\$&"), "i");
  lineView.pattern = pattern;
  const flags = { "grep": value, "fixed": !isRegex, "ignore-case": true };
  return Object.assign((line) => pattern.test(line.text), { flags });
}

const TEST_MAKERS = {
  search: searchTest,
  log: () => (line) => line.log === Number(field("log")),
  kernel: () => {
    const kernel = byId("kernel").value;
    return (line) => line.kernel === kernel;
  },
  number: () => {
    const ranges = parseRanges(field("number"));
    return (line) => ranges.some((range) => isWithin(line.launch, range));
  },
  block: () => indexTest("block"),
  thread: () => indexTest("thread"),
};

/* Returns a predicate on lines for each filter field that is filled in, and a message if a field is invalid. */
function readFilters() {
  const tests = {};
  let problem = "";
  lineView.pattern = null;
  for (const id of TEXT_FIELDS) {
    byId(id).ariaInvalid = "false";
    try {
      if (field(id)) tests[id] = TEST_MAKERS[id]();
    } catch (error) {
      byId(id).ariaInvalid = "true";
      problem = `Bad ${id === "number" ? "launch" : id}: ${error.message}`;
    }
  }
  if (byId("matches").checked) tests.matches = (line) => line.matches;
  return { tests, problem };
}

function extentText(lines, name) {
  if (!lines[0][name]) return "?";
  return [0, 1, 2].map((axis) => {
    const values = lines.filter((line) => line[name]).map((line) => line[name][axis]);
    return rangeText([values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))]);
  }).join(",");
}

function highlightedText(text) {
  const found = lineView.pattern && lineView.pattern.exec(text);
  if (!found || !found[0]) return [text];
  return [text.slice(0, found.index), make("mark", {}, found[0]), text.slice(found.index + found[0].length)];
}

/* The element for one line, or for a launch's equal lines when folded. It reads as in `cuscribe show`. */
function lineRow(lines) {
  const [line] = lines;
  const tag = [
    about.logs > 1 && `${logName(line.log)}:`,
    line.time !== null && line.time.toFixed(6),
    launchName(line),
    `b(${extentText(lines, "block")}) t(${extentText(lines, "thread")})`,
    line.site,
    lines.length > 1 && `x${lines.length}`,
    line.noNewline ? "+ " : "| ",
  ];
  return make("div", 
    { className: line.matches ? "row match" : "row", ariaCurrent: lines.includes(lineView.marked) ? "true" : null },
    make("span", { className: "tag" }, tag.filter(Boolean).join(" ")),
    ...highlightedText(line.text),
    line.shortened && make("em", { className: "dim" }, " [the rest is left out of this page]"));
}

function gapRow([line]) {
  const isShown = lineView.isWhole && line.skipped > 0;
  return isShown && make("div", { className: "gap" }, `${count(line.skipped, "line")} left out`);
}

function showPage(start) {
  const { rows } = lineView;
  lineView.start = Math.max(Math.min(start, rows.length - PAGE_SIZE), 0);
  const shown = rows.slice(lineView.start, lineView.start + PAGE_SIZE);
  const end = lineView.start + shown.length;
  const total = count(rows.length, byId("fold").checked ? "different line" : "line");
  fill(byId("rows"), shown.flatMap((lines) => [gapRow(lines), lineRow(lines)]));
  byId("rows").scrollTop = start === Infinity ? byId("rows").scrollHeight : 0;
  const part = rows.length > PAGE_SIZE ? `${digits(lineView.start + 1)} to ${digits(end)} of ` : "";
  byId("line-count").textContent = part + total;
  byId("first").disabled = byId("previous").disabled = lineView.start === 0;
  byId("next").disabled = byId("last").disabled = end === rows.length;
}

/* Says what the page leaves out, and gives the `show` command for the current filters. `show` takes only one pattern,
 * so the search overrides the report's --grep. */
function describeLeftOut(tests) {
  const absent = about.lines - data.lines.length;
  const absentMatches = about.matches - data.lines.filter((line) => line.matches).length;
  if (absent <= 0 && !data.lines.some((line) => line.shortened)) return;
  const flags = {
    log: tests.log && Number(field("log")),
    kernel: byId("kernel").value,
    launch: field("number"),
    block: field("block"),
    thread: field("thread"),
    ...(tests.search ? tests.search.flags : tests.matches && about.pattern),
    fold: byId("fold").checked,
  };
  const matches = absentMatches > 0 ? ` (${count(absentMatches, "match")} of --grep)` : "";
  fill(byId("lines-note"), [
    absent > 0
      ? `This page and its search leave out ${digits(absent)} of ${count(about.lines, "line")}${matches}. `
      : "Long lines are shortened on this page. ",
    "All that pass the filters above: ",
    command("show", flags),
  ]);
}

/* Turns to the page with the marked line, and scrolls the list to it. */
function revealMarked() {
  const at = lineView.rows.findIndex((lines) => lines.includes(lineView.marked));
  if (at < 0) return;
  showPage(at - PAGE_SIZE / 2);
  scrollToMarked();
}

function scrollToMarked() {
  const row = byId("rows").querySelector("[aria-current]");
  if (row) byId("rows").scrollTop = row.offsetTop - byId("rows").clientHeight / 2;
}

const foldKey = (line) => [launchKey(line.log, line), line.site, line.noNewline, line.text].join("\n");

function filterLines(atEnd) {
  const { tests, problem } = readFilters();
  const all = Object.values(tests);
  const lines = problem ? [] : data.lines.filter((line) => all.every((test) => test(line)));
  const isFolded = byId("fold").checked;
  lineView.rows = isFolded ? [...groupBy(lines, foldKey).values()] : lines.map((line) => [line]);
  lineView.isWhole = !isFolded && Object.keys(tests).every((name) => name === "log");
  showPage(atEnd ? Infinity : 0);
  if (problem) fill(byId("line-count"), [problem]);
  else describeLeftOut(tests);
  if (String(lineView.pattern) !== lineView.searched) emit("search", tests.search || null);
  lineView.searched = String(lineView.pattern);
}

function setFilters(wanted) {
  for (const id of TEXT_FIELDS) {
    const isSet = wanted[id] !== undefined && wanted[id] !== null && (id !== "log" || about.logs > 1);
    if (id !== "search" || !wanted.keepSearch) byId(id).value = isSet ? wanted[id] : "";
  }
  byId("matches").checked = Boolean(wanted.matches);
  if (wanted.line) byId("fold").checked = false;
  lineView.marked = wanted.line || null;
  filterLines(wanted.atEnd);
  revealMarked();
  if (wanted.problem) byId("line-count").append(`. ${wanted.problem}.`);
}

function rememberLines() {
  for (const id of [...TEXT_FIELDS, "regex", "matches", "fold"]) {
    const control = byId(id);
    const isBox = control.type === "checkbox";
    remember(id, () => (isBox ? String(control.checked) : control.value), (text) => {
      if (isBox) control.checked = text === "true";
      else if (control.options) choose(control, text);
      else control.value = text;
      filterLines(false);
    });
  }
  remember("line", () => String(data.lines.indexOf(lineView.marked)), (text) => {
    lineView.marked = data.lines[Number(text)] || null;
    revealMarked();
  });
  remember("from", () => String(lineView.start), (text) => {
    showPage(Math.trunc(Number(text)) || 0);
    scrollToMarked();
  });
}

function startLines() {
  const kernels = new Set([...data.launches, ...data.lines].map(({ kernel }) => kernel).filter(Boolean));
  fillSelect(byId("log"), [["", "All"], ...[...logs.keys()].map((log) => [log, logName(log)])]);
  fillSelect(byId("kernel"), [["", "All"], ...[...kernels].sort().map((kernel) => [kernel, kernel])]);
  byId("lines").hidden = about.lines === 0;
  byId("log").parentNode.hidden = about.logs === 1;
  byId("matches").parentNode.hidden = !about.pattern;
  byId("line-filters").oninput = () => filterLines(false);
  byId("clear").onclick = () => setFilters({});
  byId("first").onclick = () => showPage(0);
  byId("previous").onclick = () => showPage(lineView.start - PAGE_SIZE);
  byId("next").onclick = () => showPage(lineView.start + PAGE_SIZE);
  byId("last").onclick = () => showPage(Infinity);
  onEvent("show-lines", (wanted) => {
    setFilters(wanted);
    byId("rows").focus({ preventScroll: true });
    byId("lines").scrollIntoView({ block: "nearest" });
  });
  const failed = data.states.find((state) => state.failure);
  setFilters(failed ? { log: failed.logs[0], atEnd: true } : {});
  rememberLines();
}
