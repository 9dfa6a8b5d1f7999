/* Reads the rows that report.c and arrays.c wrote, and builds the commands that show what the page leaves out. */
/* global byId, groupBy, launchKey, make */
/* exported data, about, logs, launches, findLaunch, findLine, logName, command, linesByLaunch */

/* A reviver for JSON.parse(): an integer too long for a double is kept as a string of its digits. */
function keepDigits(key, value, context) {
  const isLong = context && Math.abs(value) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(context.source);
  return isLong ? context.source : value;
}

function lineFromRow([log, time, kernel, launch, block, thread, site, text, flags, skipped, advance]) {
  const [matches, noNewline, shortened] = [flags & 1, flags & 2, flags & 4];
  return { log, time, kernel, launch, block, thread, site, text, matches, noNewline, shortened, skipped, advance };
}

/* A row that is a string names the section of the rows after it. */
function readSections(text) {
  const sections = {};
  let name = "";
  for (const row of text.trim().split("\n")) {
    const hasLongInteger = name === "frames" && /[[,:]-?\d{16}/.test(row);
    const value = JSON.parse(row, hasLongInteger ? keepDigits : undefined);
    if (typeof value === "string") sections[(name = value)] = [];
    else sections[name].push(name === "lines" ? lineFromRow(value) : value);
  }
  return sections;
}

const data = readSections(byId("data").textContent);
const about = Object.assign({ inputs: [], filters: {}, hardware: [] }, ...data.about);
/* A line's `position` names it within its log, and is what a frame's `sources` refer to. */
data.lines.forEach((line, i) => {
  const before = data.lines[i - 1];
  line.position = (before && before.log === line.log ? before.position : 0) + line.advance;
});
const findLine = (log, position) => data.lines.find((line) => line.log === log && line.position === position);
const linesByLaunch = groupBy(data.lines, (line) => launchKey(line.log, line));
const launches = data.launches.sort((a, b) => a.first - b.first);
const launchesByKey = new Map(launches.map((launch) => [launchKey(launch.log, launch), launch]));
const findLaunch = (log, id) => launchesByKey.get(launchKey(log, id));

/* The logs, keyed by their position among the inputs. Logs that ended unlike the majority come first, as in `last`. */
const logs = (() => {
  const byPlace = new Map(data.logs.map((log) => [log.log, log]));
  const places = [...data.states.flatMap((state) => state.logs), ...byPlace.keys()];
  return new Map(places.filter((place) => byPlace.has(place)).map((place) => [place, byPlace.get(place)]));
})();

function logName(place) {
  return about.logs === 1 ? "" : (logs.get(place) || {}).label || `log${place + 1}`;
}

function quote(word) {
  return /^[\w,./:=+-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/* A `cuscribe` command line, as an element. `options` override the report's own filters, and a null option drops that
 * filter. The option `log` becomes that log's --rank. */
function command(verb, { log, ...options } = {}) {
  const { rank } = (about.logs > 1 && logs.get(log)) || {};
  const flags = { ...about.filters };
  for (const [name, value] of Object.entries({ rank: rank === null ? undefined : rank, ...options })) {
    if (value || value === 0 || value === null) flags[name] = value;
  }
  const inputs = about.inputs.map((path) => quote(/^-./.test(path) ? `./${path}` : path));
  const words = ["cuscribe", verb, ...(inputs.length ? inputs : ["LOGS"])];
  for (const [name, value] of Object.entries(flags)) {
    if (value !== null) words.push(value === true ? `--${name}` : `--${name} ${quote(String(value))}`);
  }
  return make("code", {}, words.join(" "));
}
