/* The top of the page: what `last` says of each state, which is a group of logs that ended alike, and what `check` says
 * of each log. */
/* global about, emit, byId, command, count, data, fill, findLaunch, launchName, logName, logs, make */
/* exported startVerdict */

const STATES_AT_FIRST = 4;
const NAMES_SHOWN = 16;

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
    culprit && make("pre", { tabIndex: 0 }, culprit),
    state.culprit && wholeStack(state.culprit),
    collapsible(title, rest, index === 0 && Boolean(state.failure || state.odd)));
}

function showStates(most) {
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
    lacksRanks && make("h2", {}, `⚠ No log of ${count(about.missing_ranks, "rank")}; \`cuscribe check\` says which`),
    !isComplete && make("h2", {}, doubt),
    isComplete && !lacksRanks && make("h2", {}, `✓ ${about.logs > 1 ? "All logs are" : "The log is"} complete`),
    collapsible("What check says", findings + more, !isComplete || about.lines === 0),
    isPlain && data.states.length > 0 && collapsible("How it ended, by block and warp", data.states[0].text));
}

function nanCard({ log, tile }) {
  const place = tile.index ? `idx(${tile.index})` : `t(${tile.thread})`;
  const where = [logName(log), launchName(tile), `b(${tile.block})`, `step ${tile.step}`, place];
  if (tile.ranges.length > 0) where.push(`during ${tile.ranges.join(" > ")}`);
  return card("bad", make("div", { className: "bar" },
    make("h2", {}, `First NaN: ${tile.label} in ${where.filter(Boolean).join(" ")}`),
    button("Show it", () => emit("show-nan"))));
}

const hasFailure = () => data.states.some((state) => state.failure);

function startVerdict() {
  const filters = Object.entries(about.filters).filter(([name, value]) => value && name !== "run");
  fill(byId("command"), [about.command]);
  fill(byId("facts"), [[
    about.start && about.start.replace("T", " ").replace(/\.\d+Z/, " UTC"),
    about.logs > 1 ? count(about.logs, "process") : about.host,
    count(about.lines, "line") + (about.launches > 0 ? ` from ${count(about.launches, "launch")}` : ""),
    filters.length > 0 && `only ${filters.map(([name, value]) => `--${name} ${value}`).join(" ")}`,
    about.pattern && `${count(about.matches, "match")} of --grep ${about.pattern.grep}`,
    `cuscribe ${about.version}`,
  ].filter(Boolean).join(" · ")]);
  if (about.command) document.title = `${about.command.slice(0, 80)} – cuscribe report`;
  fill(byId("summary"), [...data.nan.map(nanCard), completenessCard()]);
  if (about.logs > 1 || hasFailure()) showStates(STATES_AT_FIRST);
  if (hasFailure()) byId("verdict").append(byId("summary"));
}
