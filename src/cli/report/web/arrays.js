/* Printed arrays as heat maps. A frame is one print of an array, at one launch and step; the slider runs over the
 * frames. */
/* global HeatMap, byId, choose, command, count, data, digits, emit, fill, fillSelect, findLine, groupBy, launchName,
   logName, onEvent, product, remember */
/* exported drawsFirstNan, startArrays */

const framesByArray = groupBy(
  data.frames.sort((a, b) => a.tile.launch - b.tile.launch || a.tile.step - b.tile.step),
  (frame) => frame.array);
const [arraySearch] = data.array_search;
const arrayView = { heat: null, frame: null };

const chosenArray = () => data.arrays[byId("array").value];
const chosenFrames = () => framesByArray.get(chosenArray().array) || [];

/* An element's index on each axis, from its position in row-major order. */
function indicesOf({ shape, origin }, position) {
  let rest = position;
  const indices = [];
  for (let axis = shape.length; axis--; rest = Math.floor(rest / shape[axis])) {
    indices[axis] = origin[axis] + (rest % shape[axis]);
  }
  return indices;
}

/* An element's index as text, such as `block.y=1 block.x=3 idx(2,15)`, for the first `axes` axes. */
function placeText(tile, position, axes) {
  const indices = indicesOf(tile, position).slice(0, axes);
  const named = indices.map((index, axis) => tile.axes[axis] && `${tile.axes[axis]}=${index}`).filter(Boolean);
  const plain = indices.filter((index, axis) => !tile.axes[axis]);
  return [...named, plain.length > 0 && `idx(${plain})`].filter(Boolean).join(" ");
}

function cellOf(value) {
  if (value === null) return "none";
  return ["nan", "inf", "-inf"].includes(value) ? value : Number(value);
}

/* The position of the line that printed an element. `sources` are pairs of a difference and how often it repeats. */
function sourceOf({ sources }, cell) {
  let position = 0;
  for (let pair = 0, left = cell + 1; left > 0; left -= sources[pair + 1], pair += 2) {
    position += sources[pair] * Math.min(sources[pair + 1], left);
  }
  return position;
}

/* An element's block or thread as a filter, as far as the axes tell it. */
function axesFilter(tile, cell, kind) {
  const indices = indicesOf(tile, cell);
  const parts = ["x", "y", "z"].map((axis) => tile.axes.indexOf(`${kind}.${axis}`))
    .map((axis) => (axis < 0 ? "*" : indices[axis]));
  return parts.some((part) => part !== "*") ? parts.join(",") : null;
}

/* Shows an element's line among its block's. If the page lacks it, the filters narrow the command that has it. */
function showSource(frame, cell, isPrinted) {
  const { log, tile } = frame;
  const position = isPrinted && sourceOf(frame, cell);
  const line = findLine(log, position);
  const block = line ? line.block : frame.only_block || axesFilter(tile, cell, "block");
  const thread = line ? null : axesFilter(tile, cell, "thread");
  const problem = !line && `That element${isPrinted ? "'s line is left out of this page" : " was not printed"}`;
  emit("show-lines", { log, kernel: tile.kernel, number: tile.launch, block, thread, line, problem });
}

function arrayPicture(frame) {
  const { tile } = frame;
  const values = [tile.values].flat(Infinity);
  const [height, width] = [1, 1, ...tile.shape].slice(-2);
  return {
    cells: values.map(cellOf),
    scale: tile.scale.map(Number),
    width,
    height,
    across: tile.shape.length > 3 && tile.shape.at(-3),
    unit: "",
    title: (panel) => placeText(tile, panel * width * height, Math.max(tile.shape.length - 2, 0)),
    describe: (cell) => `${placeText(tile, cell, tile.shape.length) || tile.label} = ${
      values[cell] === null ? "not printed" : values[cell]}`,
    pick: (cell) => showSource(frame, cell, values[cell] !== null),
  };
}

const namesakes = ({ kernel, label }) => data.arrays.filter((each) => each.kernel === kernel && each.label === label);

/* The site and the field, each if another listed array has the same label and differs in it. */
function distinctions(array) {
  const differing = ["site", "field"].filter((key) => namesakes(array).some((each) => each[key] !== array[key]));
  return Object.fromEntries(differing.filter((key) => array[key]).map((key) => [key, array[key]]));
}

const arrayFlags = (array) => ({ label: array.label, ...distinctions(array) });

function windowText(tile) {
  const cells = product(tile.shape);
  return [0, cells - 1].map((cell) => placeText(tile, cell, tile.shape.length)).join(" to ");
}

function describeFrame(frame) {
  const { tile, log, only_block: block } = frame;
  const array = chosenArray();
  const frames = chosenFrames();
  const launchesHere = new Set(frames.map((each) => each.tile.launch)).size;
  const stepsHere = frames.filter((each) => each.tile.launch === tile.launch).length;
  const absent = [
    block && `Only block (${block}) is drawn.`,
    frame.is_window && `Only ${windowText(tile)} is drawn.`,
    stepsHere < tile.steps && `${count(tile.steps - stepsHere, "step")} of this launch left out.`,
    launchesHere < array.launches && `${count(array.launches - launchesHere, "launch")} left out.`,
  ].filter(Boolean);
  const facts = [
    tile.shape.length > 0 ? `Shape ${tile.shape.join("×")}` : "A scalar",
    tile.nan > 0 && `${digits(tile.nan)} NaN`,
    tile.inf > 0 && `${digits(tile.inf)} inf`,
    tile.missing > 0 && `${digits(tile.missing)} not printed`,
    tile.disagreeing > 0 && `${count(tile.disagreeing, "element")} with copies that disagree`,
  ];
  const { kernel, launch, step } = tile;
  const flags = { log, kernel, launch, ...arrayFlags(array), step, block: String(block || "") };
  return [`${facts.filter(Boolean).join(", ")}. Click a cell for its line. `,
    absent.length > 0 && `${absent.join(" ")} For others, vary `,
    absent.length > 0 && command("tile", flags)];
}

const frameName = ({ log, tile }) => `${logName(log)} ${launchName(tile)}, step ${tile.step} of ${tile.steps}`.trim();

function describeUnlisted() {
  const unlisted = arraySearch.found - data.arrays.length;
  const sample = arraySearch.skips_launches ? "launches" : arraySearch.skips_blocks && "blocks";
  if (sample) return [` These are from a sample of the ${sample}; all are listed by `, command("tile")];
  return unlisted > 0 ? [` ${count(unlisted, "more array")} left out; they are listed by `, command("tile")] : [];
}

function drawArray(cursor) {
  const array = chosenArray();
  const frame = chosenFrames()[byId("step").value];
  const name = frame ? frameName(frame) : "";
  arrayView.frame = frame;
  arrayView.heat.show(frame && arrayPicture(frame), cursor);
  fill(byId("step-name"), [name]);
  byId("step").ariaValueText = name;
  fill(byId("array-note"), [
    ...(frame ? describeFrame(frame) : ["Its values are left out of this page. See ",
      command("tile", { kernel: array.kernel, ...arrayFlags(array) })]),
    ...describeUnlisted(),
  ]);
}

/* Draws the selected array, at the launch and step of the tile `like` if the array has such a frame. */
function chooseArray(like) {
  const frames = chosenFrames();
  const isLike = ({ tile }) => like && ["kernel", "launch", "step"].every((field) => tile[field] === like[field]);
  byId("step").max = Math.max(frames.length - 1, 0);
  byId("step").parentNode.hidden = frames.length < 2;
  byId("step").value = Math.max(frames.findIndex(isLike), 0);
  drawArray();
}

/* Whether the page has the print with the first NaN. */
function drawsFirstNan() {
  const array = data.arrays.find((each) => each.has_first_nan);
  const frames = (array && framesByArray.get(array.array)) || [];
  return frames.some(({ tile }) => ["launch", "step"].every((field) => tile[field] === data.nan[0].tile[field]));
}

function showFirstNan() {
  const [{ tile }] = data.nan;
  const index = data.arrays.findIndex((array) => array.has_first_nan);
  byId("array").value = index;
  chooseArray(tile);
  const { heat, frame } = arrayView;
  if (frame && heat.moveTo(heat.picture.cells.indexOf("nan"))) heat.reveal();
}

function arrayName(array) {
  const { label, kernel, nan, inf } = array;
  const { site, field } = distinctions(array);
  const name = [label, field && `(field ${field})`, "in", kernel || "?", site && `at ${site}`].filter(Boolean);
  return `${name.join(" ")}${nan > 0 ? " (has NaN)" : inf > 0 ? " (has inf)" : ""}`;
}

function startArrays() {
  if (data.arrays.length === 0) {
    byId("arrays").hidden = !arraySearch.met_long_part;
    byId("array").hidden = byId("step").parentNode.hidden = true;
    fill(byId("array-note"), ["One block printed too much to be read for arrays. See ", command("tile")]);
    return;
  }
  arrayView.heat = new HeatMap(byId("array-heat"), "Elements of the array; Enter shows an element's line");
  fillSelect(byId("array"), data.arrays.map((array, i) => [i, arrayName(array)]));
  byId("array").onchange = () => chooseArray(arrayView.frame && arrayView.frame.tile);
  byId("step").oninput = () => drawArray(arrayView.heat.cursor);
  onEvent("redraw", () => drawArray(arrayView.heat.cursor));
  onEvent("show-nan", () => {
    showFirstNan();
    arrayView.heat.canvas.focus({ preventScroll: true });
    byId("arrays").scrollIntoView();
  });
  if (data.arrays.some((array) => array.has_first_nan)) showFirstNan();
  else chooseArray();
  remember("array", () => byId("array").value, (value) => {
    choose(byId("array"), value);
    chooseArray();
  });
  remember("step", () => byId("step").value, (value) => {
    byId("step").value = value;
    drawArray();
  });
}
