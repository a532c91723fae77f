// What MapLibre draws: the basemap, traces, attractiveness, and the patterns in the styles `road` and `shape`.
import { UNITS_A_DEGREE, lonNear, partsOf, shapeOf } from "./geometry.js";
import { isBranch, peakOf, statusColour, urgencyOf, weightOf } from "./patterns.js";
import { CELL_COLOUR, PEAK_COLOUR, cellOpacity, routeLook } from "./scene.js";

const WIDTH_CLASSES = 24;
const TRACES_EVERY_MS = 4000;
const SOURCES = ["traces", "cells", "patterns", "selected"];
const ROUND = { "line-cap": "round", "line-join": "round" };

const feature = (geometry, properties) => ({ type: "Feature", geometry, properties });
const shaped = (...shapes) => ["in", ["get", "shape"], ["literal", shapes]];

function patternLayers(source) {
  const [colour, width, order] = [
    ["get", "colour"],
    ["get", "width"],
    ["get", "order"],
  ];
  const layer = (name, type, filter, paint, layout = {}) => ({
    id: `${source}-${name}`,
    source,
    type,
    filter,
    paint,
    layout,
  });
  const aside = { "line-offset": ["coalesce", ["get", "aside"], 0] };
  const casing = { "line-color": "#fff", "line-width": ["+", width, 2.5], ...aside };
  return [
    layer("area", "fill", shaped("area"), { "fill-color": colour, "fill-opacity": source === "selected" ? 0.12 : 0 }),
    layer("outline", "line", shaped("area"), { "line-color": colour, "line-width": 1.2, "line-dasharray": [3, 2] }),
    // A group's way lies to the right of the road, where it hides no route.
    layer("path", "line", shaped("path"), { "line-color": colour, "line-width": width, "line-offset": 4 }, ROUND),
    layer("casing", "line", shaped("stretch"), casing, ROUND),
    layer(
      "stretch",
      "line",
      shaped("stretch"),
      { "line-color": colour, "line-width": width, ...aside },
      // Where they look alike, a ranked route lies above its branches, and so takes the click.
      { ...ROUND, "line-sort-key": ["+", order, ["get", "lift"]] },
    ),
    layer(
      "direction",
      "symbol",
      shaped("direction"),
      {},
      {
        "symbol-placement": "line",
        "symbol-spacing": 60,
        "symbol-sort-key": ["-", order],
        "icon-image": "arrowhead",
        "icon-size": ["interpolate", ["linear"], width, 2, 0.7, 10, 0.95],
        "icon-offset": ["case", ["has", "aside"], ["literal", [0, 4.5]], ["literal", [0, 0]]],
        "icon-padding": 16,
      },
    ),
    layer("spot", "circle", shaped("spot"), {
      "circle-color": colour,
      "circle-radius": 4.5,
      "circle-stroke-color": "#fff",
      "circle-stroke-width": 1.5,
    }),
  ];
}

export function mapStyle() {
  const empty = { type: "geojson", data: { type: "FeatureCollection", features: [] }, maxzoom: 16 };
  const byZoom = (...stops) => ["interpolate", ["linear"], ["zoom"], ...stops];
  return {
    version: 8,
    transition: { duration: 0 },
    sources: Object.fromEntries(SOURCES.map((name) => [name, { ...empty, tolerance: name === "traces" ? 0 : 0.375 }])),
    layers: [
      {
        id: "cells",
        source: "cells",
        type: "fill",
        paint: { "fill-color": CELL_COLOUR, "fill-opacity": ["get", "opacity"] },
      },
      { id: "cell-edges", source: "cells", type: "line", paint: { "line-color": "#fff", "line-width": 1.2 } },
      {
        id: "traces",
        source: "traces",
        type: "line",
        layout: { "line-cap": "square" },
        paint: {
          "line-color": "#aab2bc",
          "line-opacity": byZoom(10, 0.2, 15, 0.36),
          "line-width": byZoom(10, 0.6, 16, 1.3),
        },
      },
      ...patternLayers("patterns"),
      {
        id: "selected-peak",
        source: "selected",
        type: "line",
        filter: shaped("peak"),
        layout: ROUND,
        paint: { "line-color": PEAK_COLOUR, "line-width": ["+", ["get", "width"], 14] },
      },
      ...patternLayers("selected"),
    ],
  };
}

function arrowhead() {
  const pen = new OffscreenCanvas(28, 28).getContext("2d");
  const head = new Path2D("M6 5.5 23 14 6 22.5 10 14Z");
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#1b3a57", lineWidth: 3.4, lineJoin: "round" });
  pen.stroke(head);
  pen.fill(head);
  return pen.getImageData(0, 0, 28, 28);
}

/** A route as runs of segments that look alike, and then whole, to carry its arrows. */
function routeFeatures(route, miner) {
  const { type, coordinates } = route.geometry;
  const features = [];
  let segment = 0;
  for (const line of type === "LineString" ? [coordinates] : type === "MultiLineString" ? coordinates : []) {
    let run;
    for (let n = 1; n < line.length; n++) {
      const support = route.segment_support ? (route.segment_support[segment++] ?? route.support) : weightOf(route);
      const order = Math.ceil((WIDTH_CLASSES * support) / miner.heaviest);
      if (run?.properties.order !== order) {
        const look = routeLook(miner.colour, Math.min(order / WIDTH_CLASSES, 1));
        run = feature(
          { type: "LineString", coordinates: [line[n - 1]] },
          { id: route.id, shape: "stretch", order, lift: isBranch(route) ? 0 : 0.5, ...look },
        );
        features.push(run);
      }
      run.geometry.coordinates.push(line[n]);
    }
    segment--; // the antimeridian cuts one segment in two
  }
  const { width } = routeLook(miner.colour, (route.support + weightOf(route)) / 2 / miner.heaviest);
  const order = isBranch(route) ? 0 : weightOf(route);
  return [...features, feature(route.geometry, { id: route.id, shape: "direction", order, width })];
}

/** A road in the colour of its status, beside its line. Where several overlap, the most urgent is on top. */
function statusFeatures(road, miner) {
  const width = 3 + 3 * Math.min(weightOf(road) / miner.heaviest, 1);
  const common = { id: road.id, width, aside: 3.5, order: WIDTH_CLASSES + urgencyOf(road) };
  return [
    feature(road.geometry, { ...common, shape: "stretch", lift: 0, colour: statusColour(road) ?? miner.colour }),
    feature(road.geometry, { ...common, shape: "direction" }),
  ];
}

function peakFeatures(pattern, miner) {
  const coordinates = peakOf(pattern);
  if (coordinates.length < 2) return [];
  const { width } = routeLook(miner.colour, Math.min(weightOf(pattern) / miner.heaviest, 1));
  return [feature({ type: "LineString", coordinates }, { id: pattern.id, shape: "peak", width })];
}

function patternFeatures(pattern, miner) {
  if (!pattern.geometry || miner.look.style === "arrows") return [];
  if (miner.look.style === "road") return (miner.look.status ? statusFeatures : routeFeatures)(pattern, miner);
  const width = 1.4 + 1.2 * Math.min(weightOf(pattern) / miner.heaviest, 1);
  const common = { id: pattern.id, colour: miner.colour, width, order: weightOf(pattern) };
  return partsOf(pattern.geometry).map((part) => feature(part, { ...common, shape: shapeOf(part) }));
}

export function* segmentsOf(chunk) {
  for (let n = 0; n < chunk.length; n += 4) {
    const [lon, lat] = [chunk[n] / UNITS_A_DEGREE, chunk[n + 1] / UNITS_A_DEGREE];
    yield [
      [lon, lat],
      [lonNear(lon + chunk[n + 2] / UNITS_A_DEGREE, lon), lat + chunk[n + 3] / UNITS_A_DEGREE],
    ];
  }
}

export class Layers {
  constructor(map) {
    this.map = map;
    this.waiting = new Map();
    this.inputs = new Map();
    this.tracesDueMs = 0;
    map.addImage("arrowhead", arrowhead(), { pixelRatio: 2 });
    map.on("render", () => this.flush());
  }

  /** A source takes new features only once it has drawn the last, so a burst of updates costs one. */
  set(source, inputs, features) {
    const before = this.inputs.get(source);
    if (before?.length === inputs.length && inputs.every((input, n) => input === before[n])) return;
    this.inputs.set(source, inputs);
    this.waiting.set(source, features);
    this.flush();
  }

  flush() {
    for (const [source, features] of this.waiting) {
      if (!this.map.isSourceLoaded(source)) continue;
      this.waiting.delete(source);
      this.map.getSource(source).setData({ type: "FeatureCollection", features: features() });
    }
  }

  show(scene) {
    const { cells, shown, topShare } = scene;
    const drawn = shown.filter((miner) => miner.look.style !== "arrows");
    this.set(
      "patterns",
      drawn.flatMap((miner) => [miner.heaviest, ...miner.drawn]),
      () => drawn.flatMap((miner) => miner.drawn.flatMap((pattern) => patternFeatures(pattern, miner))),
    );
    this.set("cells", cells, () =>
      cells.map((cell) => feature(cell.geometry, { opacity: cellOpacity(cell.share / topShare) })),
    );
    const chosen = scene.selected?.pattern;
    const miner = chosen && scene.miner(chosen.miner, chosen.kind);
    this.set("selected", [chosen, miner?.heaviest], () =>
      chosen ? [...peakFeatures(chosen, miner), ...patternFeatures(chosen, miner)] : [],
    );
    for (const [name, property] of [
      ["stretch", "line"],
      ["outline", "line"],
      ["path", "line"],
      ["spot", "circle"],
    ]) {
      this.map.setPaintProperty(`patterns-${name}`, `${property}-opacity`, chosen ? 0.2 : 1);
    }
    for (const name of ["direction", "casing"]) this.toggle(`patterns-${name}`, !chosen);
  }

  /** The backdrop is large and hardly changes, so it is redrawn seldom. */
  showTraces(chunks) {
    clearTimeout(this.tracesTimer);
    this.tracesTimer = setTimeout(() => {
      this.tracesDueMs = performance.now() + TRACES_EVERY_MS;
      this.set("traces", chunks, () => [
        feature({ type: "MultiLineString", coordinates: chunks.flatMap((chunk) => [...segmentsOf(chunk)]) }, {}),
      ]);
    }, this.tracesDueMs - performance.now());
  }

  toggle(layer, on) {
    this.map.setLayoutProperty(layer, "visibility", on ? "visible" : "none");
  }

  showBasemap(url, on) {
    if (on && !this.map.getLayer("basemap")) {
      const source = { type: "raster", tiles: [url], tileSize: 256, maxzoom: 19 };
      const paint = { "raster-saturation": -0.85, "raster-opacity": 0.65 };
      this.map.addLayer({ id: "basemap", type: "raster", source, paint }, "cells");
    }
    if (this.map.getLayer("basemap")) this.toggle("basemap", on);
  }

  /** The id of the pattern under a point, with lines before areas. */
  idAt({ x, y }) {
    const layers = ["spot", "path", "stretch", "area"].map((name) => `patterns-${name}`);
    return this.map.queryRenderedFeatures(
      [
        [x - 4, y - 4],
        [x + 4, y + 4],
      ],
      { layers },
    )[0]?.properties.id;
  }
}
