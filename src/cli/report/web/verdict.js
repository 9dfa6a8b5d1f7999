/* The top of the page: what `last` says of each state, which is a group of logs that ended alike, and what `check` says
 * of each log. */
/* global about, addressFigure, remember, emit, byId, command, count, data, drawsFirstNan, fill, findLaunch,
   findLine, launchName, logName, logs, make, rangeText */
/* exported startVerdict */

const STATES_AT_FIRST = 4;
const NAMES_SHOWN = 16;
let statesShown = STATES_AT_FIRST;

const card = (severity, ...children) => make("div", { className: `card ${severity}` }, ...children);
const button = (text, onclick) => make("button", { type: "button", onclick }, text);

function collapsible(title, text, open = false) {
  return make("details", { open }, make("summary", {}, title), make("pre", { tabIndex: 0 }, text));
}

/* The names of these logs, with consecutive ranks joined, as in `rank0-6`. */
function logNames(places) {
  const rankOf = (place) => (/^rank\d+$/.test(logName(place)) ? logs.get(place).rank : NaN);
  const runs = [];
  for (const place of places) {
    const run = runs[runs.length - 1];
    if (run && rankOf(run.last) + 1 === rankOf(place)) run.last = place;
    else runs.push({ first: place, last: place });
  }
  const names = runs.map(({ first, last }) => logName(first) + (last === first ? "" : `-${rankOf(last)}`));
  return names.slice(0, NAMES_SHOWN).join(" ") + (names.length > NAMES_SHOWN ? " and more" : "");
}

function wholeStack({ stack, stack_cut: isCut }) {
  const rows = stack.map(({ file, line, function: name }) => {
    const place = (file || "") + (line ? `:${line}` : "");
    return [place, name].filter(Boolean).join(" in ");
  });
  const title = isCut ? "The host's stack, which is cut" : "The host's whole stack";
  return rows.length > 0 && collapsible(`${title}, ${count(rows.length, "frame")}`, rows.join("\n"));
}

/* Splits the text of `last` into headline, culprit and the rest. Only a failure has the first two, which end at a blank
 * line. */
function splitState({ text, failure }) {
  const parts = failure && /^(.*)\n((?:.+\n)*)\n?([^]*)$/.exec(text);
  return parts ? parts.slice(1) : ["", "", text];
}

/* Lays out what `last` says of a culprit: the finding, the drawing, and then each of its lists. */
function explanation(text, culprit) {
  const parts = text.split(/^(?= {2}(?:arguments of |suspects|before it|where the warps).*:$)/m).filter(Boolean);
  const row = (line) => make(line.startsWith("  at: ") ? "strong" : "span", {}, line);
  const block = (part) => make("pre", {}, ...part.split(/(?<=\n)/).map(row));
  const [finding, ...lists] = parts.map(block);
  return make("div", { className: "explanation" }, finding, culprit && addressFigure(culprit), ...lists);
}

function stateCard(state, index) {
  const [headline, culprit, rest] = splitState(state);
  const [log] = state.logs;
  const group = about.logs > 1 && `${count(state.logs.length, "process")}: ${logNames(state.logs)}`;
  const launch = state.culprit && findLaunch(log, state.culprit);
  const showLines = () => {
    if (launch) emit("choose-launch", launch);
    emit("show-lines", { log, atEnd: true });
  };
  const title = `How ${state.logs.length > 1 ? "the first of them" : "it"} ended, by block and warp${
    state.values_differ ? " (their printed values differ)" : ""}`;
  return card(
    `state ${state.failure ? "bad" : state.odd ? "warning" : ""}`,
    make("div", { className: "bar" },
      make("h2", {}, state.odd && "▶ Odd: ", [group, headline].filter(Boolean).join(" — ")),
      about.lines > 0 && button("Last lines", showLines)),
    culprit && explanation(culprit, state.culprit),
    state.culprit && wholeStack(state.culprit),
    rest ? collapsible(title, rest, index === 0 && Boolean(state.failure || state.odd)) : endingNote());
}

function showStates(most) {
  statesShown = most;
  const cards = data.states.slice(0, most).map(stateCard);
  const hidden = data.states.length - cards.length;
  const absent = about.logs - data.states.reduce((sum, state) => sum + state.logs.length, 0);
  fill(byId("states"), [
    ...cards,
    hidden > 0 && card("", button(`Show more of ${count(hidden, "other state")}`, () => showStates(most * 5))),
    absent > 0 && card("note", `The states of ${count(absent, "process")} are left out: `, lastCommand()),
  ]);
}

const lastCommand = () => command("last", { thread: null, since: null, until: null });
const endingNote = () => make("p", { className: "note" }, "How it ended, by block and warp: ", lastCommand());

/* The words of a run that lacks ranks cut a long list short, so that list follows in full. */
function partialRunParts({ run, text, unranked, gaps }, isOnly) {
  return [
    make("h2", {}, `⚠ ${isOnly ? text[0].toUpperCase() + text.slice(1) : `Run ${run || "?"}: ${text}`}`),
    unranked > 0 && make("p", { className: "note" }, `The run also has ${count(unranked, "log")} with no rank.`),
    text.includes("...") && gaps.length > 0 && collapsible("All of those ranks", gaps.map(rangeText).join(", ")),
  ];
}

function missingRankParts() {
  const { partial_runs: runs, alone_of: jobSize } = about;
  const partial = data.partial_runs;
  const ownRank = data.logs.map(({ rank }) => (rank === null ? "?" : rank))[0];
  const note = (...children) => make("p", { className: "note" }, ...children);
  return [
    ...partial.flatMap((run) => partialRunParts(run, runs === 1)),
    runs > partial.length && note(`Ranks are missing in ${count(runs - partial.length, "more run")}.`),
    runs > 0 &&
      note("Such a rank never used CUDA, was not recorded, or has its log elsewhere or under another run id."),
    jobSize > 1 && note(`The job has ${count(jobSize, "rank")}; this page has only rank ${ownRank}.`),
  ];
}

function completenessCard() {
  const isComplete = about.complete === about.logs;
  const findings = data.findings.map((finding) => finding.text).join("");
  const statuses = new Set(data.logs.map((log) => log.status).filter((status) => status !== "complete"));
  const share = about.logs > 1 ? ` in ${about.logs - about.complete} of ${count(about.logs, "log")}` : "";
  const isSure = ["lost", "cut", "damaged"].some((status) => statuses.has(status));
  const doubt = `⚠ Output ${isSure ? "is" : "may be"} missing${share}: ${[...statuses].join(", ")}`;
  const absent = about.logs - data.findings.length;
  const more = absent > 0 ? `and ${count(absent, "more log")}; \`cuscribe check\` lists them` : "";
  const isPlain = about.logs === 1 && !hasFailure();
  const lacksRanks = about.missing_ranks > 0;
  return card(
    isComplete && !lacksRanks ? "good" : "warning",
    !isComplete && make("h2", {}, doubt),
    isComplete && !lacksRanks && make("h2", {}, `✓ ${about.logs > 1 ? "All logs are" : "The log is"} complete`),
    ...missingRankParts(),
    collapsible("What check says", findings + more, !isComplete || about.lines === 0),
    isPlain && (data.states.length > 0 ? collapsible("How it ended, by block and warp", data.states[0].text)
      : endingNote()));
}

/* The filters that narrow the page, as they were typed. */
const filterText = () => Object.entries(about.filters).filter(([name, value]) => value && name !== "run")
  .map(([name, value]) => `--${name} ${value}`).join(" ");
const nanTitle = () => (filterText() ? `First NaN with ${filterText()}` : "First NaN");

/* Says what the filters hid from the search for NaNs, if anything. The logs of other ranks are not read at all. */
function hiddenNanNote() {
  const [hidden] = data.hidden_nan;
  const unread = about.filters.rank && "Other ranks were not searched.";
  if (!hidden) return unread && make("p", { className: "note" }, unread);
  const where = [logName(hidden.log), launchName(hidden), hidden.block && `b(${hidden.block})`].filter(Boolean);
  const unfiltered = { kernel: null, launch: null, block: null, thread: null, since: null, until: null };
  return make("p", {},
    `The filters leave out ${data.nan.length > 0 ? "an earlier" : "a"} NaN, in ${where.join(" ")}. `,
    unread && `${unread} `, "See ", command("tile", { ...unfiltered, "first-nan": true }));
}

function firstNanCard() {
  const [nan] = data.nan;
  const note = hiddenNanNote();
  if (!nan) {
    return note && card(data.hidden_nan.length > 0 ? "bad" : "", make("h2", {}, `No NaN with ${filterText()}`), note);
  }
  const found = (nan.tile ? nanCard : nanLineCard)(nan);
  return fill(found, [...found.children, note]);
}

function nanLineButton({ log, kernel, launch, only_block: block, position }) {
  const line = findLine(log, position);
  return line && button("Show it", () => emit("show-lines", { log, kernel, number: launch, block, line }));
}

/* The first NaN, where only its line is known. */
function nanLineCard(nan) {
  const { log, only_block: block } = nan;
  const line = findLine(log, nan.position);
  const where = [logName(log), launchName(nan), block && `b(${block})`];
  return card("bad",
    make("div", { className: "bar" },
      make("h2", {}, `${nanTitle()}: in ${where.filter(Boolean).join(" ")}`),
      nanLineButton(nan)),
    line && make("pre", {}, line.text),
    make("p", { className: "note" }, "For its array and step: ", command("tile", { "first-nan": true })));
}

function nanCard(nan) {
  const { log, tile, only_block: onlyBlock } = nan;
  const place = tile.index ? `idx(${tile.index})` : tile.thread && `t(${tile.thread})`;
  const where = [logName(log), launchName(tile), tile.block && `b(${tile.block})`, `step ${tile.step}`, place];
  if (tile.ranges.length > 0) where.push(`during ${tile.ranges.join(" > ")}`);
  return card("bad",
    make("div", { className: "bar" },
      make("h2", {}, `${nanTitle()}: ${tile.label} in ${where.filter(Boolean).join(" ")}`),
      drawsFirstNan() ? button("Show it", () => emit("show-nan")) : nanLineButton(nan)),
    onlyBlock && make("p", { className: "note" }, "That block printed one first. To compare all blocks: ",
      command("tile", { "first-nan": true })));
}

/* The logs' GPUs and drivers, each kind once. */
function hardwareFacts() {
  const of = (type) => about.hardware.filter(({ note }) => note === type);
  const gpus = of("gpu").map(({ name, sm }) => [name, sm && `(sm_${sm})`].filter(Boolean).join(" "));
  const drivers = of("driver").filter(({ version }) => version)
    .map(({ version, release }) => ["driver", release, "for CUDA", version].filter(Boolean).join(" "));
  return [gpus.join(", "), drivers.join(", ")];
}

/* Remembers which of the collapsible parts are open, by their places on the page. */
function rememberDetails() {
  const all = () => [...document.querySelectorAll("details")];
  remember("open", () => all().map(({ open }) => Number(open)).join(""), (text) => all().forEach((details, i) => {
    if (i < text.length) details.open = text[i] === "1";
  }));
}

const hasFailure = () => data.states.some((state) => state.failure);

function startVerdict() {
  fill(byId("command"), [about.command]);
  fill(byId("facts"), [[
    about.start && about.start.replace("T", " ").replace(/\.\d+Z/, " UTC"),
    about.logs > 1 ? count(about.logs, "process") : about.host,
    ...hardwareFacts(),
    count(about.lines, "line") + (about.launches > 0 ? ` from ${count(about.launches, "launch")}` : ""),
    filterText() && `only ${filterText()}`,
    about.pattern && `${count(about.matches, "match")} of --grep ${about.pattern.grep}`,
    `cuscribe ${about.version}`,
  ].filter(Boolean).join(" · ")]);
  if (about.command) document.title = `${about.command.slice(0, 80)} – cuscribe report`;
  fill(byId("summary"), [firstNanCard(), completenessCard()]);
  if (about.logs > 1 || hasFailure()) showStates(STATES_AT_FIRST);
  if (hasFailure()) byId("verdict").append(byId("summary"));
  if (data.states.length > STATES_AT_FIRST) {
    remember("states", () => String(statesShown), (text) => showStates(Number(text) || STATES_AT_FIRST));
  }
  rememberDetails();
}
