/* Starts the sections, at the launch that most needs a look. */
/* global announce, byId, data, findLaunch, launches, startArrays, startGrid, startLines, startTimeline,
   startVerdict */

/* A culprit; or else the first launch to have been mapped, as the most wanted are mapped first. */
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
if (launches.length > 0) announce("choose-launch", firstLaunch());
for (const link of document.querySelectorAll("nav a")) link.hidden = byId(link.hash.slice(1)).hidden;
window.addEventListener("resize", () => announce("redraw"));
window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => announce("redraw"));
byId("unready").remove();
