// Joins the parts. Whatever changes asks for a redraw, and one redraw serves all who asked before it.
import { openAtlas } from "./atlas.js";
import { showDetails } from "./details.js";
import { byId } from "./dom.js";
import { Feed } from "./feed.js";
import { useZone } from "./format.js";
import { showLegend } from "./legend.js";
import { RankedList } from "./list.js";
import { showClock, showFilters, showHealth, showSummary, showTicker } from "./panels.js";
import { useLooks } from "./patterns.js";
import { Player } from "./player.js";
import { Scene } from "./scene.js";

const LIVE_GLIDE_MS = 1000;
let redrawAsked = false;

const scene = new Scene();
const feed = new Feed(heard);
const player = new Player(feed, askRedraw);
const list = new RankedList({ select });
const atlas = await openAtlas({ select, find: (id) => feed.timeline.standing.get(id) });

function heard(type) {
  if (type === "about" && feed.about.timezone) {
    useZone(feed.about.timezone);
    useLooks(feed.about);
    scene.expect(feed.about.miners);
  }
  if (type === "step" || type === "history") player.follow();
  askRedraw();
}

function select(id, visit = false) {
  scene.selectedId = id;
  redraw();
  if (!scene.selected) return;
  list.reveal(scene.selected.pattern);
  if (visit) atlas?.visit(scene.selected.pattern);
}

function askRedraw() {
  if (!redrawAsked) requestAnimationFrame(redraw);
  redrawAsked = true;
}

function stateName() {
  if (feed.lost) return "Reconnecting";
  if (!feed.about.mode || feed.about.mode === "recorded") return "";
  if (player.playing) return feed.about.mode === "live" ? "Live" : "Replaying";
  return player.open || !feed.timeline.atEnd ? "Paused" : "Finished";
}

function redraw() {
  redrawAsked = false;
  const { timeline, status, chunks, about } = feed;
  const live = feed.vehicles && player.following;
  const [vehicles, glideMs] = live ? [feed.vehicles, LIVE_GLIDE_MS] : [timeline.step?.vehicles, player.glideMs];
  const note =
    status.note ?? (atlas ? "" : "This browser has no WebGL, so it cannot draw the map. The list still works.");
  scene.update(timeline);
  byId("state").textContent = byId("state").dataset.state = stateName();
  Object.assign(byId("note"), { textContent: note, hidden: !note });
  player.show();
  showSummary(scene);
  showFilters(scene);
  showClock(scene, timeline);
  showTicker(scene, timeline);
  showHealth(scene, status, vehicles);
  showDetails(scene, timeline);
  showLegend(scene, Boolean(vehicles), chunks.length > 0);
  list.show(scene);
  atlas?.show(scene, { vehicles, glideMs, chunks, landmarks: about.places ?? [] });
}

function onInput(id, apply) {
  byId(id).addEventListener("input", ({ target }) => {
    apply(target);
    askRedraw();
  });
}

onInput("filters", (box) => (scene.miners.get(box.name).shown = box.checked));
onInput("search", (box) => (scene.search = box.value.trim().toLowerCase()));
onInput("drawn", (menu) => (scene.drawnLimit = Number(menu.value)));
byId("layers").addEventListener("input", askRedraw);
byId("close").addEventListener("click", () => select(null));
byId("ticker").addEventListener(
  "click",
  ({ target }) => target.closest("li") && select(target.closest("li").dataset.id, true),
);
addEventListener("keydown", ({ key }) => key === "Escape" && select(null));

// For the browser's console, and for tests.
globalThis.streamMiner = { atlas, feed, scene };
await feed.start();
