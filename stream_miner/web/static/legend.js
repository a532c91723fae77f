// A key to what is drawn now, and to nothing else.
import { chartText } from "./charts.js";
import { byId, drawing, element, refill } from "./dom.js";
import { brief, count, percent } from "./format.js";
import { partsOf, shapeOf } from "./geometry.js";
import { kindName } from "./patterns.js";
import { CELL_COLOUR, cellOpacity, routeLook } from "./scene.js";

const stroke = (d, colour, width, more = {}) =>
  drawing("path", { d, fill: "none", stroke: colour, "stroke-width": width, "stroke-linecap": "round", ...more });
const spot = (cx, r, fill) => drawing("circle", { cx, cy: 11, r, fill });

function entry(title, text, ...shapes) {
  const words = element("p", {}, title ? element("b", {}, title) : null, element("span", {}, text));
  return [drawing("svg", { viewBox: title ? "0 0 72 24" : "0 5 72 12", "aria-hidden": true }, ...shapes), words];
}

function roadSample({ colour, heaviest }) {
  const supports = [0.2, 0.55, 1].map((share) => Math.ceil(share * heaviest));
  const stretches = supports.flatMap((support, n) => {
    const look = routeLook(colour, support / heaviest);
    return [
      stroke(`M${3 + 23 * n} 6h19`, look.colour, look.width),
      chartText(12 + 23 * n, 22, "middle", brief(support)),
    ];
  });
  return [...stretches, drawing("path", { d: "M56 3l7 3-7 3 1.5-3Z", fill: "#fff" })];
}

const SAMPLES = {
  road: roadSample,
  arrows: ({ colour }) => [drawing("path", { d: "M2 11 58 9V5l13 6.5L58 18v-4L2 12Z", fill: colour })],
  area: ({ colour }) => [stroke("M2 3h68v17H2Z", colour, 1.5, { "stroke-dasharray": "4 4" })],
  path: ({ colour }) => [stroke("M3 11h62", colour, 3), spot(66, 5, colour)],
  spot: ({ colour }) => [12, 36, 60].map((x) => spot(x, 4.5, colour)),
};

function minerEntry(miner) {
  const { name, kind, look, drawn, patterns } = miner;
  const title = drawn.length < patterns.length ? `${name}, ${count(drawn.length)} of ${count(patterns.length)}` : name;
  if (look.status) {
    const present = Object.entries(look.statuses).filter(([name]) => drawn.some((one) => one[look.status] === name));
    return present.flatMap(([name, colour]) => entry("", `${title}: ${name}`, stroke("M4 11h64", colour, 5)));
  }
  const sample = look.style === "shape" ? shapeOf(drawn.flatMap(({ geometry }) => partsOf(geometry))[0]) : look.style;
  return entry(title, look.legend[sample] ?? `${kindName(kind)}s`, ...SAMPLES[sample](miner));
}

export function showLegend(scene, hasVehicles, hasTraces) {
  const on = (name, present) => {
    byId(`show-${name}`).parentElement.hidden = !present;
    return present && byId(`show-${name}`).checked;
  };
  const isVisible = ({ geometry }) => partsOf(geometry).length > 0;
  const entries = scene.shown.filter((miner) => miner.drawn.some(isVisible)).map(minerEntry);
  if (on("cells", scene.cells.length > 0)) {
    const shades = [0.1, 0.3, 0.5, 0.7, 0.9].map((share, n) =>
      drawing("rect", { x: 14.4 * n, y: 1, width: 14.4, height: 10, fill: CELL_COLOUR, opacity: cellOpacity(share) }),
    );
    entries.push(
      entry(
        "Attractiveness",
        "Share of groups in a cell",
        ...shades,
        chartText(0, 22, "start", "0"),
        chartText(72, 22, "end", percent(scene.topShare)),
      ),
    );
  }
  if (on("vehicles", hasVehicles))
    entries.push(entry("", "Vehicles", ...[18, 36, 54].map((x) => spot(x, 2.2, "#39434f"))));
  if (on("traces", hasTraces))
    entries.push(entry("", "The fleet's traces", stroke("M2 12 26 9l22 4 22-3M2 10l30 3 18-4 20 3", "#c3c9d0", 1)));
  byId("legend").hidden = !entries.length;
  refill(byId("legend"), ...entries.flat());
}
