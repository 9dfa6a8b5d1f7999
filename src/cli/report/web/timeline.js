/* Launches and marks on a common axis of time, with a lane for each stream of each process. */
/* global about, announce, byId, colour, command, count, data, fill, findLaunch, groupBy, launchName,
   launches, logName, logs, make, onEvent, prepareCanvas */
/* exported startTimeline */

const LANES_AT_FIRST = 12;
const LANE_HEIGHT = 26;
const LANE_MARGIN = 10;
const MARKS_LISTED = 1000;

const timeline = { lanes: [], shown: 0, whole: [0, 1], view: [0, 1], chosen: null };

function markSign({ note }) {
  if (note === "lost" || note === "cut") return { sign: "▼", paint: "warning" };
  return note === "inflight" ? { sign: "◇", paint: "ink" } : { sign: "✕", paint: "bad" };
}

/* A wait that ended was no hang, and the launches listed for it did finish. */
function currentMarks() {
  const resumed = new Map();
  const marks = data.marks.sort((a, b) => a.time - b.time);
  for (const mark of marks) if (mark.note === "resumed") resumed.set(mark.log, mark.time);
  const isOver = (mark) => mark.why === "waiting" &&
    (mark.time <= resumed.get(mark.log) || !(logs.get(mark.log) || {}).failure);
  return marks.filter((mark) => mark.note !== "resumed" && !isOver(mark));
}

function describeMark(mark) {
  const { log, note, time, kernel, launch, ...fields } = mark;
  const rest = Object.entries(fields).map(([name, value]) => `${name}=${value}`);
  const id = "nodes" in mark ? "a graph's replay" : (kernel || launch) && launchName(mark);
  return [markSign(mark).sign, time.toFixed(6), logName(log), note, id, ...rest].filter(Boolean).join(" ");
}

function describeLaunch(launch) {
  return [
    logName(launch.log),
    launchName(launch),
    launch.grid && `grid(${launch.grid})`,
    `${launch.first.toFixed(6)} to ${launch.last.toFixed(6)} s,`,
    `${count(launch.lines, "line")},`,
    launch.status,
  ].filter(Boolean).join(" ");
}

function streamName({ stream, device }) {
  return stream ? `${device ? `GPU ${device} ` : ""}stream ${stream}` : "";
}

/* A mark that names no stream goes to its launch's lane, or to the first of its process. */
function makeLanes(marks) {
  const launchesOf = groupBy(launches, (launch) => launch.log);
  const marksOf = groupBy(marks, (mark) => mark.log);
  return [...logs.keys()].flatMap((log) => {
    const bars = groupBy(launchesOf.get(log) || [], streamName);
    const own = marksOf.get(log) || [];
    const nameOf = (mark) => streamName(mark.stream ? mark : findLaunch(log, mark) || {});
    const [first = ""] = [...bars.keys(), ...own.map(nameOf).filter(Boolean)];
    const signs = groupBy(own, (mark) => nameOf(mark) || first);
    return [...new Set([first, ...bars.keys(), ...signs.keys()])].map((stream) => ({
      name: [logName(log), stream].filter(Boolean).join(" ") || "process",
      launches: bars.get(stream) || [],
      marks: signs.get(stream) || [],
    }));
  });
}

function positionIn(lane) {
  const [from, to] = timeline.view;
  const width = lane.canvas.clientWidth - 2 * LANE_MARGIN;
  return (time) => LANE_MARGIN + ((time - from) / (to - from)) * width;
}

function drawBar(pen, launch, position, [paint, ink]) {
  const x = Math.max(position(launch.first), -LANE_MARGIN);
  const width = Math.max(Math.min(position(launch.last), pen.canvas.width) - x, 3);
  if (position(launch.last) < 0 || x > pen.canvas.width) return;
  const inset = launch === timeline.chosen ? 1 : 6;
  pen.fillStyle = paint;
  pen.fillRect(x, inset, width > 5 ? width - 1 : width, LANE_HEIGHT - 2 * inset);
  const name = launchName(launch);
  pen.fillStyle = ink;
  if (width > 30 && pen.measureText(name).width + 16 < width) pen.fillText(name, x + 10, LANE_HEIGHT / 2 + 1);
}

/* Signs that would cover each other are drawn once; an error goes on top. */
function drawMarks(pen, lane, position) {
  const drawn = new Set();
  pen.textAlign = "center";
  pen.strokeStyle = colour("sunken");
  pen.lineWidth = 3;
  for (const [sign, y] of [["◇", 19], ["▼", 7], ["✕", 8]]) {
    pen.font = `bold ${sign === "▼" ? 11 : 15}px system-ui, sans-serif`;
    for (const mark of lane.marks) {
      const x = Math.round(position(mark.time));
      if (markSign(mark).sign !== sign || drawn.has(sign + x)) continue;
      drawn.add(sign + x);
      pen.fillStyle = colour(markSign(mark).paint);
      pen.strokeText(sign, x, y);
      pen.fillText(sign, x, y);
    }
  }
}

function drawLane(lane) {
  const pen = prepareCanvas(lane.canvas, lane.canvas.clientWidth, LANE_HEIGHT);
  const position = positionIn(lane);
  const plain = [colour("bar"), colour("ink")];
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  for (const launch of lane.launches) drawBar(pen, launch, position, plain);
  if (lane.launches.includes(timeline.chosen)) {
    drawBar(pen, timeline.chosen, position, [colour("accent"), colour("card")]);
  }
  drawMarks(pen, lane, position);
}

function drawTimeline() {
  const [from, to] = timeline.view;
  const decimals = Math.min(6, Math.max(0, 2 - Math.floor(Math.log10(to - from))));
  const ticks = [0, 1, 2, 3, 4].map((i) => `${(from + (i * (to - from)) / 4).toFixed(decimals)} s`);
  fill(byId("axis"), ticks.map((tick) => make("span", {}, tick)));
  timeline.lanes.slice(0, timeline.shown).forEach(drawLane);
}

/* The item nearest to x, if any is within a few pixels. */
function nearest(items, x, spanOf) {
  let [best, least] = [null, 7];
  for (const item of items) {
    const [left, right] = spanOf(item);
    const distance = Math.max(left - x, x - right, 0);
    if (distance <= least) [best, least] = [item, distance];
  }
  return best;
}

function launchAt(lane, x) {
  const position = positionIn(lane);
  return nearest(lane.launches, x, (launch) => [position(launch.first), position(launch.last)]);
}

function hover(lane, x) {
  const position = positionIn(lane);
  const mark = nearest(lane.marks, x, ({ time }) => [position(time), position(time)]);
  const launch = launchAt(lane, x) || timeline.chosen;
  fill(byId("timeline-readout"), [mark ? describeMark(mark) : launch && describeLaunch(launch)]);
}

function pressInLane(lane, event) {
  const at = lane.launches.indexOf(timeline.chosen);
  const to = { ArrowLeft: Math.max(at - 1, 0), ArrowRight: at + 1, Home: 0, End: lane.launches.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  if (lane.launches[to]) announce("choose-launch", lane.launches[to]);
}

function laneRow(lane) {
  lane.canvas = make("canvas", {
    tabIndex: 0,
    role: "application",
    ariaLabel: `${lane.name}; arrow keys choose a launch`,
    onpointermove: (event) => hover(lane, event.offsetX),
    onkeydown: (event) => pressInLane(lane, event),
    onclick: (event) => {
      const launch = launchAt(lane, event.offsetX);
      if (launch) announce("choose-launch", launch);
    },
  });
  return make("div", { className: "lane" }, make("span", { title: lane.name }, lane.name), lane.canvas);
}

function addLanes(more) {
  byId("lanes").append(...timeline.lanes.slice(timeline.shown, timeline.shown + more).map(laneRow));
  timeline.shown = Math.min(timeline.shown + more, timeline.lanes.length);
  const hidden = timeline.lanes.length - timeline.shown;
  byId("more-lanes").hidden = hidden === 0;
  byId("more-lanes").textContent = `Show more of ${count(hidden, "other lane")}`;
  drawTimeline();
}

/* Keeps the chosen launch in the middle, as far as the ends allow. */
function zoom(factor) {
  const { whole, view, chosen } = timeline;
  const length = Math.min(Math.max((view[1] - view[0]) * factor, 4e-6), whole[1] - whole[0]);
  const middle = chosen ? (chosen.first + chosen.last) / 2 : (view[0] + view[1]) / 2;
  const from = Math.min(Math.max(middle - length / 2, whole[0]), whole[1] - length);
  timeline.view = [from, from + length];
  drawTimeline();
}

function chooseInTimeline(launch) {
  timeline.chosen = launch;
  fill(byId("timeline-readout"), [describeLaunch(launch)]);
  if (launch.last < timeline.view[0] || launch.first > timeline.view[1]) zoom(1);
  else drawTimeline();
}

function noteTimelineGaps(marks) {
  const absent = [[about.launches - launches.length, "launch"], [about.marks - data.marks.length, "mark"]]
    .filter(([number]) => number > 0).map((pair) => count(...pair));
  if (absent.length > 0) {
    fill(byId("timeline-note"), [`Left out: ${absent.join(" and ")}. All are in `, command("show", { notes: true })]);
  }
  const list = byId("marks");
  list.hidden = marks.length === 0;
  list.firstChild.textContent = `${marks.length > MARKS_LISTED ? "The first " : ""}${
    count(Math.min(marks.length, MARKS_LISTED), "mark")} as text`;
  fill(list.lastChild, [marks.slice(0, MARKS_LISTED).map(describeMark).join("\n")]);
}

function startTimeline() {
  const marks = currentMarks();
  const times = [...launches.flatMap(({ first, last }) => [first, last]), ...marks.map(({ time }) => time)];
  byId("timeline").hidden = times.length === 0;
  if (times.length === 0) return;
  const from = times.reduce((a, b) => Math.min(a, b));
  timeline.view = timeline.whole = [from, times.reduce((a, b) => Math.max(a, b), from + 4e-6)];
  timeline.lanes = makeLanes(marks);
  byId("zoom-in").onclick = () => zoom(1 / 4);
  byId("zoom-out").onclick = () => zoom(4);
  byId("more-lanes").onclick = () => addLanes(100);
  onEvent("choose-launch", chooseInTimeline);
  onEvent("redraw", drawTimeline);
  noteTimelineGaps(marks);
  addLanes(LANES_AT_FIRST);
}
