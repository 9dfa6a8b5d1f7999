/* Draws a fault's address against the allocation that holds it, or else against that of the nearest pointer. */
/* global BigInt, make */
/* exported addressFigure */

const FAULT_PAGE_SIZE = 4096;
/* An address further away than this many times the allocation's size is not drawn to scale. */
const MOST_SIZES_AWAY = 3;

function bytesText(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 6);
  if (power === 0) return `${bytes} byte${bytes === 1 ? "" : "s"}`;
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}iB`;
}

/* The pointer from which `last` measured the address, with its distance to the address. It is an argument, or a word in
 * one. */
function nearestPointer({ address, arguments: list }) {
  const argument = list.find(({ index }) => index === address.argument);
  if (!argument) return null;
  const name = `argument ${argument.index}${argument.name ? ` (${argument.name})` : ""}`;
  const pointer = [argument, ...argument.pointers].find(({ memory, value }) =>
    memory && /^0x[\da-f]+$/.test(value) && Number(BigInt(address.value) - BigInt(value)) === address.offset);
  return pointer && { ...pointer, name: pointer === argument ? name : `byte ${pointer.at} of ${name}` };
}

/* The allocation, and the offsets in it of the address and the pointer; or null if no allocation is known. */
function placeAddress(culprit) {
  const { address } = culprit;
  const pointer = nearestPointer(culprit);
  const own = pointer && pointer.memory.offset !== null &&
    { memory: pointer.memory, at: pointer.memory.offset + address.offset, pointer };
  if (!address.memory) return own;
  const at = address.memory.offset || 0;
  const isSame = own && own.memory.size === address.memory.size && Math.max(own.at, 0) === at;
  return { ...(isSame ? own : { at }), memory: address.memory };
}

function distanceText(at, size, isExact) {
  if (at >= size) return at === size ? "just past its end" : `${bytesText(at - size)} past its end`;
  if (at > 0) return `${bytesText(at)} into it`;
  return at === 0 || (!isExact && -at < FAULT_PAGE_SIZE) ? "at its start" : `${bytesText(-at)} before its start`;
}

function addressFigure(culprit) {
  const place = culprit.address && placeAddress(culprit);
  if (!place) return null;
  const { address: { value, exact, access } } = culprit;
  const { memory: { size, freed, state }, at, pointer } = place;
  const isFar = at < -MOST_SIZES_AWAY * size || at > (1 + MOST_SIZES_AWAY) * size;
  const drawnAt = isFar ? (at < 0 ? -0.6 : 1.6) * size : at;
  const [low, high] = [Math.min(drawnAt, 0), Math.max(drawnAt, size)];
  const part = (className, from, to, text) => {
    const element = make("span", { className }, text);
    element.style.left = `${(100 * (from - low)) / (high - low)}%`;
    element.style.right = `${(100 * (high - to)) / (high - low)}%`;
    return element;
  };
  const key = (className, sign, text) => make("div", {}, make("span", { className }, sign), ` ${text}`);
  const where = exact ? value : `the page ${value.slice(0, -3)}xxx`;
  return make("figure", { className: "address" },
    make("div", { className: "track", ariaHidden: "true" },
      part(`reach${isFar ? " far" : ""}`, low, high),
      part(`allocation${freed ? " freed" : ""}`, 0, size),
      pointer && part("pin pointer", pointer.memory.offset, pointer.memory.offset, "▲"),
      part("pin fault", drawnAt, drawnAt, "▼")),
    make("figcaption", {},
      key("swatch", "■", `An allocation of ${bytesText(size)}${
        freed ? ", FREED" : state && state !== "live" ? ` (${state})` : ""}`),
      key("fault", "▼", `The ${access || "access"}, at ${where}: ${distanceText(at, size, exact)}${
        isFar ? " (not to scale)" : ""}`),
      pointer && key("pointer", "▲", `The pointer in ${pointer.name}: ${
        distanceText(pointer.memory.offset, size, true)}`)));
}
