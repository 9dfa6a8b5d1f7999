/* Helpers for DOM elements and text. All text reaches the page as text nodes, never as markup. */
/* exported byId, make, fill, fillSelect, count, launchName, launchKey, colour, prepareCanvas,
   choose, groupBy, onEvent, emit, rangeText, digits, product */

const byId = (id) => document.getElementById(id);

/* Escapes control characters and bidirectional overrides, which could disguise what was printed. */
function visible(text) {
  // eslint-disable-next-line no-control-regex
  return text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0);
    return (code < 256 ? "\\x" : "\\u") + code.toString(16).padStart(2, "0");
  });
}

/* Replaces the element's content with `children`, which are nodes or strings. Falsy children are left out. */
function fill(element, children) {
  element.replaceChildren();
  for (const child of children) {
    if (child) element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

function make(tag, properties, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), children);
}

/* `choices` are pairs of value and text. */
function fillSelect(select, choices) {
  fill(select, choices.map(([value, text]) => make("option", { value }, text)));
}

/* Sets a select's value, if it has such a choice. */
function choose(select, value) {
  if ([...select.options].some((option) => option.value === value)) select.value = value;
}

const product = (sizes) => sizes.reduce((a, b) => a * b, 1);
const digits = (number) => number.toLocaleString("en-US");

function count(number, noun) {
  const plural = /(ch|ss)$/.test(noun) ? "es" : "s";
  return `${digits(number)} ${noun}${number === 1 ? "" : plural}`;
}

const rangeText = ([low, high]) => (low === high ? `${low}` : `${low}-${high}`);
const launchName = ({ kernel, launch }) => `${kernel || "?"}#${launch || "?"}`;
const launchKey = (log, id) => `${log} ${launchName(id)}`;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/* Sizes and clears the canvas, and returns a 2D context that measures in CSS pixels. */
function prepareCanvas(canvas, width, height) {
  const scale = Math.max(width, height) > 8000 ? 1 : window.devicePixelRatio;
  canvas.width = Math.round(width * scale);
  canvas.height = Math.round(height * scale);
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  return context;
}

/* The page's sections talk to each other only through these DOM events: `choose-launch` with a launch, `show-lines`
 * with filters, `search` with a predicate on lines or null, `show-nan` and `redraw`. */
function emit(name, detail) {
  document.dispatchEvent(new CustomEvent(name, { detail }));
}

function onEvent(name, handler) {
  document.addEventListener(name, (event) => handler(event.detail));
}
