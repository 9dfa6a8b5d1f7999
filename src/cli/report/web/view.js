/* Keeps what the reader has chosen in the page's address, so that a reload or a link shows the same view. */
/* exported remember, startView, viewChanged */

/* Browsers refuse more than about ten changes of the address a second. */
const SAVE_MILLISECONDS = 120;
const view = { parts: new Map(), timer: null };

/* Adds a part of the view. `get()` gives it as a string. `set(text)` must cope with any string, since an address can be
 * edited, or be meant for another report. Parts are restored in the order added. */
function remember(name, get, set) {
  view.parts.set(name, { get, set });
}

function saveView() {
  view.timer = null;
  const changed = [...view.parts].filter(([, part]) => part.get() !== part.initial);
  const hash = String(new URLSearchParams(changed.map(([name, part]) => [name, part.get()])));
  try {
    if (hash !== location.hash.slice(1)) history.replaceState(null, "", `#${hash}`);
  } catch (error) {
    if (error.name !== "SecurityError") throw error; /* A page in a sandboxed frame has no address of its own. */
  }
}

function viewChanged() {
  if (!view.timer) view.timer = setTimeout(saveView, SAVE_MILLISECONDS);
}

function restoreView() {
  const saved = new URLSearchParams(location.hash.slice(1));
  for (const [name, part] of view.parts) {
    const text = saved.has(name) ? saved.get(name) : part.initial;
    if (text !== part.get()) part.set(text);
  }
}

function startView() {
  for (const part of view.parts.values()) part.initial = part.get();
  restoreView();
  for (const name of ["click", "input", "change", "keydown", "toggle"]) {
    document.addEventListener(name, viewChanged, true);
  }
  window.addEventListener("hashchange", restoreView);
}
