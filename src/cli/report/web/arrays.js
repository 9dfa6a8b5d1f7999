/* Printed arrays as heat maps. A frame is one print of an array, at one launch and step; the slider runs over the
 * frames. */
/* global HeatMap, byId, command, count, data, digits, fill, fillSelect, groupBy, launchName, logName, onEvent */
/* exported startArrays */

const framesByArray = groupBy(
  data.frames.sort((a, b) => a.tile.launch - b.tile.launch || a.tile.step - b.tile.step),
  (frame) => frame.array);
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

function arrayPicture(tile) {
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
  };
}

const namesakes = ({ kernel, label }) => data.arrays.filter((each) => each.kernel === kernel && each.label === label);

/* The site and the field, each if another listed array has the same label and differs in it. */
function distinctions(array) {
  const differing = ["site", "field"].filter((key) => namesakes(array).some((each) => each[key] !== array[key]));
  return Object.fromEntries(differing.filter((key) => array[key]).map((key) => [key, array[key]]));
}

const arrayFlags = (array) => ({ label: array.label, ...distinctions(array) });

function describeFrame(frame) {
  const { tile, log, only_block: block } = frame;
  const array = chosenArray();
  const frames = chosenFrames();
  const launchesHere = new Set(frames.map((each) => each.tile.launch)).size;
  const stepsHere = frames.filter((each) => each.tile.launch === tile.launch).length;
  const absent = [
    block && `Only block (${block}) is drawn.`,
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
  return [`${facts.filter(Boolean).join(", ")}. `, absent.length > 0 && `${absent.join(" ")} For others, vary `,
    absent.length > 0 && command("tile", flags)];
}

const frameName = ({ log, tile }) => `${logName(log)} ${launchName(tile)}, step ${tile.step} of ${tile.steps}`.trim();

function drawArray(cursor) {
  const array = chosenArray();
  const frame = chosenFrames()[byId("step").value];
  const name = frame ? frameName(frame) : "";
  const unlisted = array.total - data.arrays.length;
  arrayView.frame = frame;
  arrayView.heat.show(frame && arrayPicture(frame.tile), cursor);
  fill(byId("step-name"), [name]);
  byId("step").ariaValueText = name;
  fill(byId("array-note"), [
    ...(frame ? describeFrame(frame) : ["It is too large for this page. See ",
      command("tile", { kernel: array.kernel, ...arrayFlags(array) })]),
    ...(unlisted > 0 ? [` ${count(unlisted, "more array")} left out; they are listed by `, command("tile")] : []),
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

function showFirstNan() {
  const [{ tile }] = data.nan;
  const index = data.arrays.findIndex((array) => array.has_first_nan);
  byId("array").value = Math.max(index, 0);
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
  byId("arrays").hidden = data.arrays.length === 0;
  if (data.arrays.length === 0) return;
  arrayView.heat = new HeatMap(byId("array-heat"), "Elements of the array");
  fillSelect(byId("array"), data.arrays.map((array, i) => [i, arrayName(array)]));
  byId("array").onchange = () => chooseArray(arrayView.frame && arrayView.frame.tile);
  byId("step").oninput = () => drawArray(arrayView.heat.cursor);
  onEvent("redraw", () => drawArray(arrayView.heat.cursor));
  onEvent("show-nan", () => {
    showFirstNan();
    arrayView.heat.canvas.focus({ preventScroll: true });
    byId("arrays").scrollIntoView();
  });
  if (data.nan.length > 0) showFirstNan();
  else chooseArray();
}
