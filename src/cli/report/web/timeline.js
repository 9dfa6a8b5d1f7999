/* Launches and notices (errors, losses and unfinished launches) on one time axis, with a lane for each stream of each
 * process. */
/* global about, emit, byId, colour, command, count, data, fill, findLaunch, groupBy, launchName,
   launches, logName, logs, make, onEvent, prepareCanvas, remember, viewChanged */
/* exported startTimeline */

const LANES_AT_FIRST = 12;
const LANE_HEIGHT = 26;
const LANE_MARGIN = 10;
const NOTICES_LISTED = 1000;
const SHORTEST_VIEW = 4e-6;
/* In pixels: the least move that is a drag and no click, and the turn of the wheel that doubles the view. */
const LEAST_DRAG = 5;
const WHEEL_DOUBLING = 200;

const timeline = { lanes: [], shown: 0, whole: [0, 1], view: [0, 1], chosen: null, drag: null };

function noticeSymbol({ note }) {
  if (note === "lost" || note === "cut") return { symbol: "▼", paint: "warning" };
  return note === "inflight" ? { symbol: "◇", paint: "ink" } : { symbol: "✕", paint: "bad" };
}

/* The notices to show, in order of time. Those of a wait that later ended are dropped: that wait was no hang, and its
 * launches did finish. */
function currentNotices() {
  const resumed = new Map();
  const notices = data.notices.sort((a, b) => a.time - b.time);
  for (const notice of notices) if (notice.note === "resumed") resumed.set(notice.log, notice.time);
  const isOver = (notice) => notice.why === "waiting" &&
    (notice.time <= resumed.get(notice.log) || !(logs.get(notice.log) || {}).failure);
  return notices.filter((notice) => notice.note !== "resumed" && !isOver(notice));
}

function describeNotice(notice) {
  const { log, note, time, kernel, launch, ...fields } = notice;
  const rest = Object.entries(fields).map(([name, value]) => `${name}=${value}`);
  const id = "nodes" in notice ? "a graph's replay" : (kernel || launch) && launchName(notice);
  return [noticeSymbol(notice).symbol, time.toFixed(6), logName(log), note, id, ...rest].filter(Boolean).join(" ");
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

/* Makes a lane for each stream of each log. A notice that names no stream goes to its launch's lane, or else to its
 * log's first lane. */
function makeLanes(notices) {
  const launchesOf = groupBy(launches.filter(({ first }) => first !== null), (launch) => launch.log);
  const noticesOf = groupBy(notices, (notice) => notice.log);
  return [...logs.keys()].flatMap((log) => {
    const bars = groupBy(launchesOf.get(log) || [], streamName);
    const own = noticesOf.get(log) || [];
    const nameOf = (notice) => streamName(notice.stream ? notice : findLaunch(log, notice) || {});
    const [first = ""] = [...bars.keys(), ...own.map(nameOf).filter(Boolean)];
    const symbols = groupBy(own, (notice) => nameOf(notice) || first);
    return [...new Set([first, ...bars.keys(), ...symbols.keys()])].map((stream) => ({
      name: [logName(log), stream].filter(Boolean).join(" ") || "process",
      launches: bars.get(stream) || [],
      notices: symbols.get(stream) || [],
    }));
  });
}

function positionIn(lane) {
  const [from, to] = timeline.view;
  const width = lane.canvas.clientWidth - 2 * LANE_MARGIN;
  return (time) => LANE_MARGIN + ((time - from) / (to - from)) * width;
}

function timeAt(lane, x) {
  const [from, to] = timeline.view;
  return from + ((x - LANE_MARGIN) / (lane.canvas.clientWidth - 2 * LANE_MARGIN)) * (to - from);
}

function drawBar(context, launch, position, [paint, ink]) {
  const x = Math.max(position(launch.first), -LANE_MARGIN);
  const width = Math.max(Math.min(position(launch.last), context.canvas.width) - x, 3);
  if (position(launch.last) < 0 || x > context.canvas.width) return;
  const inset = launch === timeline.chosen ? 1 : 6;
  context.fillStyle = paint;
  context.fillRect(x, inset, width > 5 ? width - 1 : width, LANE_HEIGHT - 2 * inset);
  const name = launchName(launch);
  context.fillStyle = ink;
  if (width > 30 && context.measureText(name).width + 16 < width) context.fillText(name, x + 10, LANE_HEIGHT / 2 + 1);
}

/* Draws a lane's notices. Equal symbols at one pixel are drawn once, and errors come last, so that they are on top. */
function drawNotices(context, lane, position) {
  const drawn = new Set();
  context.textAlign = "center";
  context.strokeStyle = colour("sunken");
  context.lineWidth = 3;
  for (const [symbol, y] of [["◇", 19], ["▼", 7], ["✕", 8]]) {
    context.font = `bold ${symbol === "▼" ? 11 : 15}px system-ui, sans-serif`;
    for (const notice of lane.notices) {
      const x = Math.round(position(notice.time));
      if (noticeSymbol(notice).symbol !== symbol || drawn.has(symbol + x)) continue;
      drawn.add(symbol + x);
      context.fillStyle = colour(noticeSymbol(notice).paint);
      context.strokeText(symbol, x, y);
      context.fillText(symbol, x, y);
    }
  }
}

function drawLane(lane) {
  const context = prepareCanvas(lane.canvas, lane.canvas.clientWidth, LANE_HEIGHT);
  const position = positionIn(lane);
  const plain = [colour("bar"), colour("ink")];
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  for (const launch of lane.launches) drawBar(context, launch, position, plain);
  if (lane.launches.includes(timeline.chosen)) {
    drawBar(context, timeline.chosen, position, [colour("accent"), colour("card")]);
  }
  drawNotices(context, lane, position);
  const { drag } = timeline;
  if (drag && drag.hasMoved && !drag.pans) {
    context.globalAlpha = 0.3;
    context.fillStyle = colour("accent");
    context.fillRect(drag.from, 0, drag.to - drag.from, LANE_HEIGHT);
  }
}

function drawTimeline() {
  const [from, to] = timeline.view;
  const decimals = Math.min(6, Math.max(0, 2 - Math.floor(Math.log10(to - from))));
  const label = (time) => `${time.toFixed(decimals)} s`;
  const gaps = Math.min(Math.max(Math.floor(byId("axis").clientWidth / (label(to).length * 10)) - 1, 1), 4);
  const ticks = Array.from({ length: gaps + 1 }, (_, i) => label(from + (i * (to - from)) / gaps));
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
  const notice = nearest(lane.notices, x, ({ time }) => [position(time), position(time)]);
  const launch = launchAt(lane, x) || timeline.chosen;
  fill(byId("timeline-readout"), [notice ? describeNotice(notice) : launch && describeLaunch(launch)]);
}

function pressInLane(lane, event) {
  const at = lane.launches.indexOf(timeline.chosen);
  const to = { ArrowLeft: Math.max(at - 1, 0), ArrowRight: at + 1, Home: 0, End: lane.launches.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  if (lane.launches[to]) emit("choose-launch", lane.launches[to]);
}

/* The wheel zooms around the pointer, and sideways or with Shift it pans. Where it can change nothing, it scrolls the
 * page as usual. */
function turnWheel(lane, event) {
  const [from, to] = timeline.view;
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    setView(timeAt(lane, LANE_MARGIN + (event.deltaX || event.deltaY) * pixels), to - from);
  } else {
    const length = boundedLength((to - from) * 2 ** ((event.deltaY * pixels) / WHEEL_DOUBLING));
    const anchor = timeAt(lane, event.offsetX);
    setView(anchor - ((anchor - from) * length) / (to - from), length);
  }
  if (Math.abs(timeline.view[0] - from) + Math.abs(timeline.view[1] - to) > 1e-9) event.preventDefault();
}

/* A drag marks the span to zoom to, and with Shift it pans. */
function startDrag(lane, event) {
  if (event.button !== 0) return;
  lane.canvas.setPointerCapture(event.pointerId);
  timeline.drag = { from: event.offsetX, to: event.offsetX, pans: event.shiftKey, hasMoved: false };
}

function movePointer(lane, x) {
  const { drag, view } = timeline;
  hover(lane, x);
  if (!drag) return;
  const shift = timeAt(lane, drag.to) - timeAt(lane, x);
  drag.to = x;
  if (Math.abs(x - drag.from) >= LEAST_DRAG) drag.hasMoved = true;
  if (drag.pans) setView(view[0] + shift, view[1] - view[0]);
  else drawTimeline();
}

function endDrag(lane) {
  const { drag } = timeline;
  timeline.drag = null;
  if (!drag) return;
  const launch = !drag.hasMoved && launchAt(lane, drag.from);
  const [from, to] = [drag.from, drag.to].map((x) => timeAt(lane, x)).sort((a, b) => a - b);
  if (launch) emit("choose-launch", launch);
  else if (!drag.pans && Math.abs(drag.to - drag.from) >= LEAST_DRAG) setView(from, to - from);
  else drawTimeline();
}

function laneRow(lane) {
  lane.canvas = make("canvas", {
    tabIndex: 0,
    role: "application",
    ariaLabel: `${lane.name}; arrow keys choose a launch`,
    onpointerdown: (event) => startDrag(lane, event),
    onpointermove: (event) => movePointer(lane, event.offsetX),
    onpointerup: () => endDrag(lane),
    onpointercancel: () => {
      timeline.drag = null;
      drawTimeline();
    },
    ondblclick: () => zoom(Infinity),
    onkeydown: (event) => pressInLane(lane, event),
  });
  lane.canvas.addEventListener("wheel", (event) => turnWheel(lane, event), { passive: false });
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

const boundedLength = (length) => Math.min(Math.max(length, SHORTEST_VIEW), timeline.whole[1] - timeline.whole[0]);

/* Shows `length` seconds from `start` on, as far as the timeline's ends allow. */
function setView(start, length) {
  const { whole } = timeline;
  const from = Math.max(Math.min(start, whole[1] - boundedLength(length)), whole[0]);
  timeline.view = [from, from + boundedLength(length)];
  drawTimeline();
  viewChanged();
}

/* Multiplies the visible span of time by `factor`, and centres it on the chosen launch. */
function zoom(factor) {
  const { view, chosen } = timeline;
  const length = boundedLength((view[1] - view[0]) * factor);
  const middle = chosen ? (chosen.first + chosen.last) / 2 : (view[0] + view[1]) / 2;
  setView(middle - length / 2, length);
}

function rememberTimeline() {
  remember("lanes", () => String(timeline.shown), (text) => {
    if (Number(text) > timeline.shown) addLanes(Math.trunc(Number(text)) - timeline.shown);
  });
  remember("time", () => timeline.view.map((time) => time.toFixed(7)).join("-"), (text) => {
    const [from, to] = text.split("-").map(Number);
    if (to > from) setView(from, to - from);
  });
}

function chooseInTimeline(launch) {
  timeline.chosen = launch;
  fill(byId("timeline-readout"), [describeLaunch(launch)]);
  if (launch.last < timeline.view[0] || launch.first > timeline.view[1]) zoom(1);
  else drawTimeline();
}

function describeTimelineGaps(notices) {
  const absent = [[about.launches - launches.length, "launch"], [about.notices - data.notices.length, "note"]]
    .filter(([number]) => number > 0).map((pair) => count(...pair));
  if (absent.length > 0) {
    fill(byId("timeline-note"), [`Left out: ${absent.join(" and ")}. All are in `, command("show", { notes: true })]);
  }
  const list = byId("notices");
  list.hidden = notices.length === 0;
  list.firstChild.textContent = `${notices.length > NOTICES_LISTED ? "The first " : ""}${
    count(Math.min(notices.length, NOTICES_LISTED), "note")} as text`;
  fill(list.lastChild, [notices.slice(0, NOTICES_LISTED).map(describeNotice).join("\n")]);
}

function startTimeline() {
  const notices = currentNotices();
  const times = [...launches.flatMap(({ first, last }) => [first, last]), ...notices.map(({ time }) => time)]
    .filter((time) => time !== null);
  byId("timeline").hidden = times.length === 0;
  if (times.length === 0) return;
  const from = times.reduce((a, b) => Math.min(a, b));
  timeline.view = timeline.whole = [from, times.reduce((a, b) => Math.max(a, b), from + SHORTEST_VIEW)];
  timeline.lanes = makeLanes(notices);
  byId("zoom-in").onclick = () => zoom(1 / 4);
  byId("zoom-out").onclick = () => zoom(4);
  byId("more-lanes").onclick = () => addLanes(100);
  onEvent("choose-launch", chooseInTimeline);
  onEvent("redraw", drawTimeline);
  describeTimelineGaps(notices);
  addLanes(LANES_AT_FIRST);
  rememberTimeline();
}
