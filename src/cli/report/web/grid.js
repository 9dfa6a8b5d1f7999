/* The chosen launch's grid, as a heat map of its lines or of matches. */
/* global HeatMap, about, emit, byId, choose, command, count, data, fill, fillSelect, groupBy, launchKey,
   launchName, launches, linesByLaunch, logName, logs, onEvent, product, rangeText, remember */
/* exported rememberGridCount, startGrid */

const AXES = [0, 1, 2];
/* Launches listed on each side of the chosen one; a select of thousands is slow to build. */
const NEIGHBOURS_LISTED = 200;
const maps = new Map(data.maps.map((row) => [`${row.of} ${launchKey(row.log, row)}`, row]));
const launchesByLog = groupBy(launches, (launch) => launch.log);
const grid = { heat: null, launch: null, search: null };

/* Divides a launch's grid into cells, in the fields of `map --json`, for a launch whose map the report does not
 * hold. */
function defaultCells(launch, lines) {
  const size = launch.grid || AXES.map((axis) => lines.reduce((most, line) => Math.max(most, line.block[axis] + 1), 1));
  const limits = size[1] * size[2] === 1 ? [4096, 1, 1] : [64, 64, 4];
  const cellSize = AXES.map((axis) => Math.ceil(size[axis] / limits[axis]));
  const cells = AXES.map((axis) => Math.ceil(size[axis] / cellSize[axis]));
  return { origin: [0, 0, 0], size, cell_size: cellSize, cells };
}

/* Returns a copy of `map` whose cells count only `lines`. */
function countLines(map, lines) {
  const cells = Array.from({ length: product(map.cells) }, () => []);
  for (const { block } of lines) {
    const offset = AXES.map((axis) => block[axis] - map.origin[axis]);
    if (AXES.some((axis) => offset[axis] < 0 || offset[axis] >= map.size[axis])) continue;
    const [x, y, z] = AXES.map((axis) => Math.floor(offset[axis] / map.cell_size[axis]));
    cells[(z * map.cells[1] + y) * map.cells[0] + x].push(String(block));
  }
  return { ...map, cell_lines: cells.map((cell) => cell.length), cell_blocks: cells.map((cell) => new Set(cell).size) };
}

/* The lowest and highest block of a cell, on each axis. */
function cellRanges(map, cell) {
  const [width, height] = map.cells;
  const place = [cell % width, Math.floor(cell / width) % height, Math.floor(cell / (width * height))];
  return AXES.map((axis) => {
    const low = place[axis] * map.cell_size[axis];
    return [low, Math.min(low + map.cell_size[axis], map.size[axis]) - 1].map((at) => at + map.origin[axis]);
  });
}

const cellCapacity = (map, cell) => product(cellRanges(map, cell).map(([low, high]) => high - low + 1));

function gridPicture(map, launch, of) {
  const noun = of === "lines" ? "line" : "match";
  const blocksOf = (cell) => cellRanges(map, cell).map(rangeText).join(",");
  const valueOf = (lines, cell) => {
    if (lines === 0) return "none";
    /* Most blocks have no match, so a cell of matches is never drawn as "not every block". */
    if (of !== "lines") return lines;
    return map.cell_blocks[cell] < cellCapacity(map, cell) ? "some" : lines / map.cell_blocks[cell];
  };
  return {
    cells: map.cell_lines.map(valueOf),
    width: map.cells[0],
    height: map.cells[1],
    unit: of === "lines" || product(map.cell_size) === 1 ? "per block" : "per cell",
    title: (panel) => map.size[2] > 1 && `z ${rangeText(cellRanges(map, panel * map.cells[0] * map.cells[1])[2])}`,
    describe: (cell) => {
      const capacity = cellCapacity(map, cell);
      const share = capacity > 1 ? ` from ${map.cell_blocks[cell]} of ${count(capacity, "block")}` : "";
      return `b(${blocksOf(cell)}): ${count(map.cell_lines[cell], noun)}${share}`;
    },
    pick: (cell) => emit("show-lines", {
      log: launch.log,
      kernel: launch.kernel,
      number: launch.launch,
      block: blocksOf(cell),
      matches: of === "matches",
      keepSearch: of === "search",
    }),
  };
}

/* The launch's map as counted from the whole log, if the report holds it; otherwise one counted from the lines on this
 * page. */
function findMap(launch, of) {
  const key = launchKey(launch.log, launch);
  const [exact, ofLines] = [maps.get(`${of} ${key}`), maps.get(`lines ${key}`) || {}];
  if (exact && (exact.map || exact.problem)) return exact;
  const kept = linesByLaunch.get(key) || [];
  const lines = kept.filter((line) => line.block);
  if (!ofLines.map && lines.length === 0) {
    const isAbsent = kept.length === 0 && !maps.has(`lines ${key}`);
    return { problem: isAbsent ? "it is left out of this page" : "its lines have no block" };
  }
  const test = { lines: () => true, matches: (line) => line.matches, search: grid.search }[of];
  return {
    map: countLines(ofLines.map || defaultCells(launch, lines), lines.filter(test)),
    partial: !exact && kept.length < launch.lines && `Only the ${count(kept.length, "line")} on this page are counted.`,
  };
}

function drawGrid() {
  const { launch } = grid;
  if (!launch) return;
  const of = byId("grid-of").value;
  const { map, problem, partial } = findMap(launch, of);
  const pattern = { matches: about.pattern, search: grid.search && grid.search.flags }[of];
  const lacking = problem ? `There is no map: ${problem}.` : partial;
  grid.heat.show(map && gridPicture(map, launch, of));
  fill(byId("grid-note"), [
    map && `${launch.grid ? `grid(${launch.grid}). ` : ""}Click a block for its lines. `,
    lacking && `${lacking} See `,
    lacking && command("map", { log: launch.log, kernel: launch.kernel, launch: launch.launch, ...pattern }),
  ]);
}

function chooseInGrid(launch) {
  const siblings = launchesByLog.get(launch.log);
  const at = siblings.indexOf(launch);
  const from = Math.max(at - NEIGHBOURS_LISTED, 0);
  fillSelect(byId("launch"), siblings.slice(from, at + NEIGHBOURS_LISTED).map((each, i) =>
    [from + i, launchName(each) + (each.status === "complete" ? "" : ` (${each.status})`)]));
  grid.launch = launch;
  byId("grid-log").value = launch.log;
  byId("launch").value = at;
  drawGrid();
}

/* Fills the menu of what the grid counts. A new search is selected at once, so that the grid shows its matches. */
function fillCountMenu(search) {
  const select = byId("grid-of");
  const chosen = search ? "search" : select.value;
  grid.search = search;
  fillSelect(select, [
    about.pattern && ["matches", "Matches of --grep"],
    ["lines", "Lines"],
    search && ["search", "Matches of the search"],
  ].filter(Boolean));
  if (chosen && (search || chosen !== "search")) select.value = chosen;
  select.hidden = select.length === 1;
  drawGrid();
}

function startGrid() {
  byId("grid").hidden = launches.length === 0;
  grid.heat = new HeatMap(byId("grid-heat"), "Blocks of the grid; Enter shows a block's lines");
  const places = new Set([...logs.keys(), ...launchesByLog.keys()].filter((log) => launchesByLog.has(log)));
  fillSelect(byId("grid-log"), [...places].map((log) => [log, logName(log)]));
  byId("grid-log").hidden = about.logs === 1;
  byId("grid-log").onchange = ({ target }) => emit("choose-launch", launchesByLog.get(Number(target.value)).at(-1));
  byId("launch").onchange = ({ target }) => emit("choose-launch", launchesByLog.get(grid.launch.log)[target.value]);
  byId("grid-of").onchange = drawGrid;
  fillCountMenu(null);
  onEvent("choose-launch", chooseInGrid);
  onEvent("search", fillCountMenu);
  onEvent("redraw", drawGrid);
  remember("launch", () => (grid.launch ? launchKey(grid.launch.log, grid.launch) : ""), (key) => {
    const launch = launches.find((each) => launchKey(each.log, each) === key);
    if (launch) emit("choose-launch", launch);
  });
}

/* Call it after startLines(), since restoring a search changes what the grid counts. */
function rememberGridCount() {
  remember("count", () => byId("grid-of").value, (value) => {
    choose(byId("grid-of"), value);
    drawGrid();
  });
}
