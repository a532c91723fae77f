// The small read-outs: the clock, the filters, the ticker and the feed's health.
import { byId, element, refill } from "./dom.js";
import { clockTime, count, counted, duration, fullTime, zoneName } from "./format.js";
import { byRank, kindName, titleOf } from "./patterns.js";

const TICKER_ROWS = 4;
const TICKER_SCAN = 20_000;

export function showClock(scene, timeline) {
  byId("clock").hidden = !timeline.step;
  if (!timeline.step) return;
  const slides = scene.shown.flatMap((miner) => miner.slides);
  const sizes = new Set(
    slides.map((slide) => duration((Date.parse(slide.window_end) - Date.parse(slide.window_start)) / 1000)),
  );
  byId("time").textContent = fullTime(timeline.step.endMs);
  byId("window").textContent = `${sizes.size ? `Patterns of the last ${[...sizes].join(" or ")} · ` : ""}${zoneName()}`;
  const silentS = Math.max(0, ...slides.filter((slide) => !slide.split).map((slide) => slide.silent_s ?? 0));
  byId("silence").textContent = silentS ? `The feed has been silent for ${duration(silentS)}` : "";
}

export function showSummary(scene) {
  const miners = [...scene.miners.values()];
  const parts = [...new Set(miners.map((miner) => miner.kind))].map((kind) => {
    const sum = (figure) => miners.reduce((total, miner) => total + (miner.kind === kind ? miner[figure] : 0), 0);
    return counted(sum("total"), kindName(kind)) + (sum("roads") ? ` on ${counted(sum("roads"), "road")}` : "");
  });
  byId("summary").textContent = parts.join(" · ");
}

export function showFilters(scene) {
  const chips = [...scene.miners.values()].map(({ name, colour, shown }) => {
    const box = Object.assign(element("input", { type: "checkbox", name }), { checked: shown });
    return element("label", { class: "chip", "--colour": colour }, box, element("span", {}, name));
  });
  refill(byId("filters"), ...chips);
}

/** Newest first. Within a step, what appeared or ended comes before what only changed, and then by rank. */
export function showTicker(scene, timeline) {
  const latest = [];
  let scanned = 0;
  for (const happening of timeline.happenings()) {
    if (++scanned > TICKER_SCAN || (latest.length >= TICKER_ROWS && happening.endMs < latest.at(-1).endMs)) break;
    if (scene.miners.get(happening.pattern.miner)?.shown) latest.push(happening);
  }
  const minor = ({ verb }) => verb === "changed";
  latest.sort((a, b) => b.endMs - a.endMs || minor(a) - minor(b) || byRank(a.pattern, b.pattern));
  const rows = latest
    .slice(0, TICKER_ROWS)
    .map(({ endMs, verb, pattern }) =>
      element(
        "li",
        { class: verb, "data-id": pattern.id, "--colour": scene.miners.get(pattern.miner).colour },
        element("time", {}, clockTime(endMs)),
        element("span", { class: "dot" }),
        element("span", { class: "verb" }, verb),
        element("span", { class: "what" }, titleOf(pattern)),
      ),
    );
  refill(byId("ticker"), ...rows);
}

export function showHealth(scene, status, vehicles) {
  const figure = (id, name, value, title) =>
    element("div", { id, title }, element("dt", {}, name), element("dd", {}, count(value)));
  const points = Math.max(
    0,
    ...[...scene.miners.values()].map((miner) => miner.slides.reduce((sum, slide) => sum + slide.points, 0)),
  );
  const reasons = Object.entries(status.rejected ?? {}).sort(([, a], [, b]) => b - a);
  const why = reasons.map(([reason, number]) => `${count(number)} ${reason}`).join("\n") || "Nothing was rejected";
  refill(
    byId("health"),
    vehicles ? figure("fleet", "Vehicles", vehicles.count, "Those that reported in the last 3 min") : null,
    points ? figure("points", "In window", points, "The points that the patterns were mined from") : null,
    status.accepted == null ? null : figure("accepted", "Accepted", status.accepted, "Points, in all"),
    status.lag == null ? null : figure("lag", "Lag", status.lag, "Messages that no worker has read yet"),
    status.rejected
      ? figure(
          "rejected",
          "Rejected",
          reasons.reduce((sum, [, number]) => sum + number, 0),
          why,
        )
      : null,
  );
}
