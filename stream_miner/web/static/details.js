// The selected pattern: its figures, and its support over time.
import { chartText, stairs } from "./charts.js";
import { byId, drawing, element, refill } from "./dom.js";
import { count, counted, timeBeside } from "./format.js";
import { factsOf, isBranch, kindName, statusColour, titleOf } from "./patterns.js";
import { PEAK_COLOUR } from "./scene.js";

const MOST_MEMBERS = 200;

function supportChart(timeline, { id }, { colour, look }) {
  if (timeline.steps.length < 2) return null;
  const timesMs = timeline.steps.map((step) => step.endMs);
  const values = timeline.course(id).map((pattern) => pattern?.support ?? 0);
  const box = { fromMs: timesMs[0], toMs: timesMs.at(-1), top: Math.max(...values), width: 268, height: 56 };
  const { line, area, x, y } = stairs(timesMs, values, box);
  return drawing(
    "svg",
    { id: "support", viewBox: "0 -16 268 86", role: "img", "aria-label": `Support over time, at most ${box.top}` },
    chartText(0, -6, "start", look.support_name),
    chartText(268, -6, "end", `highest ${count(box.top)}`),
    drawing("path", { d: "M0 0H268M0 56H268", stroke: "#e3e6ea" }),
    drawing("path", { d: area, fill: colour, opacity: 0.12 }),
    drawing("path", { d: line, fill: "none", stroke: colour, "stroke-width": 1.5, "stroke-linejoin": "round" }),
    drawing("circle", { cx: x(timeline.step.endMs), cy: y(values[timeline.at]), r: 3.5, fill: colour, stroke: "#fff" }),
    chartText(0, 69, "start", timeBeside(box.fromMs, box.toMs)),
    chartText(268, 69, "end", timeBeside(box.toMs, box.fromMs)),
  );
}

/** A standing route's place among the roads, as facts. */
function standingOf(route, miner, timeline) {
  if (miner.look.style !== "road") return [];
  if (route.rank) return [["Rank", `${count(miner.ranks.get(route.id))} of ${counted(miner.roads, "road")}`]];
  if (!isBranch(route)) return [];
  const road = miner.ranks.has(route.branch_of) && timeline.standing.get(route.branch_of);
  return [["Branch of", road ? `#${miner.ranks.get(road.id)}, ${titleOf(road)}` : route.branch_of]];
}

export function showDetails(scene, timeline) {
  byId("details").hidden = !scene.selected;
  if (!scene.selected) return;
  const { pattern, endedMs, reason } = scene.selected;
  const miner = scene.miner(pattern.miner, pattern.kind);
  const kind = kindName(pattern.kind);
  const nowMs = timeline.step.endMs;
  const facts = [
    ...(reason ? [] : standingOf(pattern, miner, timeline)),
    ...factsOf(pattern),
    ["Appeared", timeBeside(Date.parse(pattern.since), nowMs)],
  ];
  const members = pattern.members?.slice(0, MOST_MEMBERS);
  const unlisted =
    members && pattern.member_count > members.length ? ` and ${count(pattern.member_count - members.length)} more` : "";
  byId("details").style.setProperty("--colour", statusColour(pattern) ?? miner.colour);
  refill(
    byId("facts"),
    element("h2", {}, pattern.miner === `${kind}s` ? kind : `${kind} · ${pattern.miner}`),
    element("h3", {}, titleOf(pattern)),
    reason
      ? element("p", { class: "gone" }, `Ended at ${timeBeside(endedMs, nowMs)}: ${reason.replaceAll("_", " ")}`)
      : null,
    supportChart(timeline, pattern, miner),
    element("dl", {}, ...facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)])),
    pattern.peak_range ? element("p", { class: "hint peak", "--peak": PEAK_COLOUR }, "Its busiest piece") : null,
    pattern.member_count > 3 ? element("p", { class: "hint" }, members.join(", ") + unlisted) : null,
    element("p", { class: "hint" }, pattern.id),
  );
}
