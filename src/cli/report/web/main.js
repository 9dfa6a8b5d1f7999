/* Starts the sections, at the launch that most needs a look. */
/* global emit, byId, data, findLaunch, launches, rememberGridCount, startArrays, startGrid, startLines,
   startTimeline, startVerdict, startView */

/* The launch to open at: a culprit, or the first NaN's launch, or else the first that has a map, since report.c writes
 * the most important maps first. */
function firstLaunch() {
  const candidates = [
    ...data.states.map((state) => state.culprit && findLaunch(state.logs[0], state.culprit)),
    ...data.nan.map((nan) => findLaunch(nan.log, nan)),
    ...data.maps.map((map) => findLaunch(map.log, map)),
  ];
  return candidates.find(Boolean) || launches.at(-1);
}

startVerdict();
startGrid();
startTimeline();
startArrays();
startLines();
rememberGridCount();
if (launches.length > 0) emit("choose-launch", firstLaunch());
startView();
for (const link of document.querySelectorAll("nav a")) {
  const section = byId(link.hash.slice(1));
  link.hidden = section.hidden;
  link.onclick = (event) => {
    event.preventDefault(); /* The address holds the view. */
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  };
}
window.addEventListener("resize", () => emit("redraw"));
window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => emit("redraw"));
byId("unready").remove();
