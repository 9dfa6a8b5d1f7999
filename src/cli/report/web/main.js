/* Starts the sections, at the launch that most needs a look. */
/* global emit, byId, data, findLaunch, launches, startArrays, startGrid, startLines, startTimeline,
   startVerdict */

/* The launch to open at: a culprit, or the first NaN's launch, or else the first that has a map, since report.c writes
 * the most important maps first. */
function firstLaunch() {
  const candidates = [
    ...data.states.map((state) => state.culprit && findLaunch(state.logs[0], state.culprit)),
    ...data.nan.map(({ log, tile }) => findLaunch(log, tile)),
    ...data.maps.map((map) => findLaunch(map.log, map)),
  ];
  return candidates.find(Boolean) || launches.at(-1);
}

startVerdict();
startTimeline();
startGrid();
startArrays();
startLines();
if (launches.length > 0) emit("choose-launch", firstLaunch());
for (const link of document.querySelectorAll("nav a")) link.hidden = byId(link.hash.slice(1)).hidden;
window.addEventListener("resize", () => emit("redraw"));
window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => emit("redraw"));
byId("unready").remove();
