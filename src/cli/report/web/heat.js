/* A heat map in panels of equal size, with a cursor for the pointer and the arrow keys. */
/* global colour, fill, make, prepareCanvas */
/* exported HeatMap */

const PANELS_TITLED = 32;
const TITLE_WIDTH = 110;
const TITLE_HEIGHT = 16;

/* How a cell that holds no finite number is drawn. Each stroke is [x1, y1, x2, y2] within a unit square. */
const SYMBOLS = {
  "nan": { name: "NaN", paint: "nan", ink: "#fff", strokes: [[0.2, 0.2, 0.8, 0.8], [0.8, 0.2, 0.2, 0.8]] },
  "inf": { name: "inf", paint: "inf", ink: "#000", strokes: [[0.2, 0.5, 0.8, 0.5], [0.5, 0.2, 0.5, 0.8]] },
  "-inf": { name: "-inf", paint: "inf", ink: "#000", strokes: [[0.2, 0.5, 0.8, 0.5]] },
  "none": { name: "nothing", paint: "sunken", ink: "#888", strokes: [[0.4, 0.5, 0.6, 0.5]] },
  "some": { name: "not every block", paint: "inf", ink: "#000", strokes: [[0.2, 0.8, 0.8, 0.2]] },
};

function drawSymbol(context, symbol, paint, [x, y], size) {
  context.fillStyle = paint;
  context.fillRect(x, y, size, size);
  context.strokeStyle = symbol.ink;
  context.lineWidth = Math.max(1, size / 14);
  context.beginPath();
  for (const [a, b, c, d] of symbol.strokes) {
    context.moveTo(x + a * size, y + b * size);
    context.lineTo(x + c * size, y + d * size);
  }
  context.stroke();
}

function symbolKey(symbol) {
  const canvas = make("canvas");
  canvas.style.width = canvas.style.height = "13px";
  drawSymbol(prepareCanvas(canvas, 13, 13), symbol, colour(symbol.paint), [0, 0], 13);
  return [canvas, symbol.name];
}

/* Returns a function from a value to its colour. One hue runs from light to dark, so that colour-blind readers can use
 * it. */
function makeRamp(least, most) {
  const parts = (name) => colour(name).match(/\w\w/g).map((hex) => parseInt(hex, 16));
  const [low, high] = [parts("low"), parts("high")];
  const clamp = (value) => Math.min(Math.max(value, least), most);
  return (value) => {
    const share = most > least ? (clamp(value) / 2 - least / 2) / (most / 2 - least / 2) : 0.5;
    return `rgb(${low.map((part, i) => Math.round(part + share * (high[i] - part)))})`;
  };
}

const shortNumber = (value) => String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));

/* Draws the `picture` given to show(). A picture has `cells`, each a number or a key of SYMBOLS; the `width` and
 * `height` of one panel, in cells; the `unit` for the legend; and the functions `title(panel)` and `describe(cell)`.
 * Optional are `across`, the number of panels in a row; `pick(cell)`, for a click; and `scale`, the values that get
 * the ends of the colour ramp, so that outliers do not flatten it. */
class HeatMap {
  constructor(holder, name) {
    this.canvas = make("canvas", { tabIndex: 0, role: "application", ariaLabel: `${name}; arrow keys move` });
    this.frame = make("div", { className: "heat" }, this.canvas);
    this.legend = make("div", { className: "legend" });
    this.readout = make("p", { className: "readout", ariaLive: "polite" });
    this.holder = fill(holder, [this.frame, this.readout, this.legend]);
    this.cursor = -1;
    this.canvas.addEventListener("pointermove", (event) => this.moveTo(this.cellAt(event)));
    this.canvas.addEventListener("click", (event) => this.pick(this.cellAt(event)));
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    this.canvas.addEventListener("focus", () => this.moveTo(Math.max(this.cursor, 0)));
  }

  show(picture, cursor = -1) {
    this.holder.hidden = !picture;
    if (!picture) return;
    this.picture = { ...picture };
    this.arrange();
    this.paint();
    this.cursor = -1;
    this.readout.textContent = "";
    this.moveTo(cursor);
  }

  /* One long row, or a panel too large for a canvas, is wrapped at a power of two. */
  wrap(room) {
    const { picture } = this;
    const isRow = picture.cells.length === picture.width && picture.width > 32;
    if (!isRow && picture.width <= 1024 && picture.cells.length / picture.width <= 1024) return;
    const fitting = 2 ** Math.floor(Math.log2(Math.max(room / 7, 16)));
    picture.width = Math.min(fitting, 2 ** Math.ceil(Math.log2(2 * Math.sqrt(picture.cells.length))));
    picture.height = Math.ceil(picture.cells.length / picture.width);
    picture.across = 1;
    picture.title = () => `in rows of ${picture.width}`;
  }

  /* Chooses the largest cell size at which all panels fit, but at least 6 pixels, so that a symbol stays legible. */
  arrange() {
    const room = this.frame.clientWidth - 24;
    this.wrap(room);
    const { cells, width, height } = this.picture;
    this.panels = Math.ceil(cells.length / (width * height));
    this.top = this.panels <= PANELS_TITLED && this.picture.title(0) ? TITLE_HEIGHT : 0;
    this.gap = this.top ? 12 : 4;
    for (this.size = 40; ; this.size--) {
      const least = this.top ? TITLE_WIDTH : 0;
      this.pitch = [Math.max(width * this.size, least) + this.gap, height * this.size + this.top + 4];
      const fitting = Math.max(1, (room + this.gap) / this.pitch[0]);
      const natural = this.picture.across <= fitting && this.picture.across;
      this.across = natural || Math.min(this.panels, 2 ** Math.floor(Math.log2(fitting)));
      this.extent = [this.across * this.pitch[0] - this.gap, Math.ceil(this.panels / this.across) * this.pitch[1]];
      if (this.size === 6 || (this.extent[0] <= room && this.extent[1] <= 440)) return;
    }
  }

  corner(cell) {
    const { width, height } = this.picture;
    const panel = Math.floor(cell / (width * height));
    return [
      (panel % this.across) * this.pitch[0] + (cell % width) * this.size,
      Math.floor(panel / this.across) * this.pitch[1] + this.top + (Math.floor(cell / width) % height) * this.size,
    ];
  }

  cellAt({ offsetX, offsetY }) {
    const { width, height } = this.picture;
    const column = Math.floor(offsetX / this.pitch[0]);
    const x = Math.floor((offsetX % this.pitch[0]) / this.size);
    const y = Math.floor(((offsetY % this.pitch[1]) - this.top) / this.size);
    const panel = Math.floor(offsetY / this.pitch[1]) * this.across + column;
    return x < width && y >= 0 && y < height ? (panel * height + y) * width + x : -1;
  }

  paint() {
    const { cells, unit } = this.picture;
    const numbers = cells.filter((cell) => typeof cell === "number");
    const range = [numbers.reduce((a, b) => Math.min(a, b), Infinity),
      numbers.reduce((a, b) => Math.max(a, b), -Infinity)];
    const [least, most] = this.picture.scale || range;
    const symbols = Object.keys(SYMBOLS).filter((key) => cells.includes(key));
    this.ramp = makeRamp(least, most);
    this.paints = new Map(symbols.map((key) => [key, colour(SYMBOLS[key].paint)]));
    this.context = prepareCanvas(this.canvas, ...this.extent);
    [this.canvas.style.width, this.canvas.style.height] = this.extent.map((size) => `${size}px`);
    cells.forEach((value, cell) => this.paintCell(cell));
    this.paintTitles();
    const scale = least < most ? [`${range[0] < least ? "≤ " : ""}${shortNumber(least)}`,
      make("span", { className: "ramp" })] : ["all "];
    fill(this.legend, [
      ...(numbers.length ? [...scale, `${range[1] > most ? "≥ " : ""}${shortNumber(most)} ${unit}`] : []),
      ...symbols.flatMap((key) => symbolKey(SYMBOLS[key])),
    ]);
  }

  paintTitles() {
    const { width, height, title } = this.picture;
    this.context.fillStyle = colour("dim");
    this.context.font = "11px system-ui, sans-serif";
    for (let panel = 0; this.top && panel < this.panels; panel++) {
      const [x, y] = this.corner(panel * width * height);
      this.context.fillText(title(panel), x, y - 4, this.pitch[0] - this.gap);
    }
  }

  paintCell(cell) {
    const value = this.picture.cells[cell];
    const [x, y] = this.corner(cell);
    const size = this.size - (this.size > 13 ? 1 : 0);
    this.context.clearRect(x, y, this.size, this.size);
    if (typeof value === "number") {
      this.context.fillStyle = this.ramp(value);
      this.context.fillRect(x, y, size, size);
    } else {
      drawSymbol(this.context, SYMBOLS[value], this.paints.get(value), [x, y], size);
    }
  }

  /* Moves the cursor to `cell`; false if there is no such cell. The cursor is both black and white, to show on any
   * colour. */
  moveTo(cell) {
    if (cell < 0 || cell >= this.picture.cells.length) return false;
    if (this.cursor >= 0) this.paintCell(this.cursor);
    this.cursor = cell;
    const [x, y] = this.corner(cell);
    this.context.lineWidth = 1;
    ["#000", "#fff"].forEach((ink, inset) => {
      this.context.strokeStyle = ink;
      this.context.strokeRect(x + inset + 0.5, y + inset + 0.5, this.size - 2 * inset - 1, this.size - 2 * inset - 1);
    });
    fill(this.readout, [this.picture.describe(cell)]);
    return true;
  }

  pick(cell) {
    if (this.moveTo(cell) && this.picture.pick) this.picture.pick(cell);
  }

  press(event) {
    const { width, height, cells } = this.picture;
    const move = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -width,
      ArrowDown: width,
      PageUp: -width * height,
      PageDown: width * height,
      Home: -this.cursor,
      End: cells.length - 1 - this.cursor,
    }[event.key];
    if (event.key === "Enter" || event.key === " ") this.pick(this.cursor);
    else if (move === undefined) return;
    else if (this.moveTo(this.cursor + move)) this.reveal();
    event.preventDefault();
  }

  reveal() {
    const [x, y] = this.corner(this.cursor);
    this.frame.scrollTo(x - this.frame.clientWidth / 2, y - this.frame.clientHeight / 2);
  }
}
