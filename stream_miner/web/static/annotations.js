// Arrows and labels, on a canvas above the map. They are laid out in pixels, and need no server for their glyphs.
import { blankCanvas } from "./dom.js";
import { count } from "./format.js";
import { positionsOf, projector } from "./geometry.js";
import { namesOf, peakOf, weightOf, worded } from "./patterns.js";
import { arrowWidth } from "./scene.js";

const BEND = 0.2;
const CLEAR_OF_PLACE_PX = 9;
const LONGEST_LABEL = 28;
const MOST_LANDMARKS = 14;
const MOST_SHAPE_LABELS = 30;
const MOST_ROAD_LABELS = 10;
const MOST_STOP_LABELS = 80;

/** A function from 0..1 to a point on an arc that keeps to its right, so that A → B and B → A lie apart. */
function arcBetween(a, b) {
  const control = { x: (a.x + b.x) / 2 - BEND * (b.y - a.y), y: (a.y + b.y) / 2 + BEND * (b.x - a.x) };
  const along = (axis, t) => (1 - t) ** 2 * a[axis] + 2 * t * (1 - t) * control[axis] + t ** 2 * b[axis];
  return (t) => ({ x: along("x", t), y: along("y", t) });
}

/** Each leg of the sequences once, with the best sequence that has it. */
function legsOf(sequences, miner) {
  const legs = new Map();
  for (const pattern of sequences) {
    const line = positionsOf(pattern.geometry);
    // Where the antimeridian cuts a leg, the two positions on it are no places.
    const stops = pattern.geometry?.type === "MultiLineString" ? line.filter(([lon]) => Math.abs(lon) < 180) : line;
    const names = namesOf(pattern).filter((_, n) => pattern.places?.[n] !== pattern.places?.[n - 1]);
    const places = stops.map((at, n) => ({ at, name: names.length === stops.length ? names[n] : "" }));
    for (let n = Math.min(1, places.length - 1); n >= 0 && n < places.length; n++) {
      const [from, to] = [places[Math.max(n - 1, 0)], places[n]];
      if (!legs.has(`${from.at} ${to.at}`)) legs.set(`${from.at} ${to.at}`, { from, to, pattern, miner });
    }
  }
  return [...legs.values()];
}

/** A shape is labelled at the head of its way, or at the top of its area. */
function anchored(pattern, miner) {
  const positions = positionsOf(pattern.geometry);
  if (!positions.length) return [];
  const isArea = pattern.geometry.type.endsWith("Polygon");
  return [
    { pattern, miner, isArea, at: isArea ? positions.reduce((a, b) => (b[1] > a[1] ? b : a)) : positions.at(-1) },
  ];
}

/** The busiest roads have their rank beside the middle of their busiest piece. */
function rankedRoads(routes, miner) {
  return routes.flatMap((pattern) => {
    const rank = miner.ranks.get(pattern.id);
    const piece = rank <= MOST_ROAD_LABELS ? peakOf(pattern) : [];
    if (!piece.length) return [];
    const [a, b] = [piece[Math.floor((piece.length - 1) / 2)], piece[Math.floor(piece.length / 2)]];
    return [{ pattern, miner, rank, at: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2] }];
  });
}

export class Annotations {
  constructor(map, canvas) {
    Object.assign(this, { map, canvas, legs: [], shapes: [], roads: [], landmarks: [], targets: [] });
    this.font = getComputedStyle(document.documentElement).fontFamily;
    map.on("move", () => this.draw());
  }

  show(scene, landmarks) {
    const chosen = scene.selected?.pattern;
    const drawn = chosen
      ? [[scene.miner(chosen.miner, chosen.kind), [chosen]]]
      : scene.shown.map((miner) => [miner, miner.drawn]);
    const inStyle = (style) => drawn.filter(([miner]) => miner.look.style === style);
    this.legs = inStyle("arrows").flatMap(([miner, patterns]) => legsOf(patterns, miner));
    this.shapes = inStyle("shape").flatMap(([miner, patterns]) =>
      patterns.slice(0, MOST_SHAPE_LABELS).flatMap((pattern) => anchored(pattern, miner)),
    );
    this.roads = inStyle("road").flatMap(([miner, patterns]) => rankedRoads(patterns, miner));
    this.landmarks = landmarks;
    this.draw();
  }

  draw() {
    Object.assign(this, { pen: blankCanvas(this.canvas), project: projector(this.map), taken: [], targets: [] });
    this.size = this.canvas.getBoundingClientRect();
    Object.assign(this.pen, { lineJoin: "round", textBaseline: "middle", textAlign: "center" });
    const arcs = this.legs
      .toReversed()
      .map((leg) => this.arrow(leg))
      .reverse();
    const places = new Map();
    for (const { from, to, miner } of this.legs) {
      for (const place of [from, to]) places.set(`${place.at}`, { ...place, colour: miner.colour });
    }
    const stops = [...places.values()];
    // The other places would crowd the view from afar, so they wait until only a few are in it.
    const inView = this.landmarks.filter(({ at }) => this.inView(this.project(at), 0));
    const landmarks = inView.length <= MOST_LANDMARKS ? inView.filter(({ at }) => !places.has(`${at}`)) : [];
    for (const { at } of landmarks) this.marker(this.project(at), 2.5, "#7a8491", "#fff");
    for (const { at, colour } of stops) this.marker(this.project(at), 4.5, "#fff", colour);
    for (const { at, miner, isArea } of this.shapes)
      if (!isArea) this.marker(this.project(at), 4.5, miner.colour, "#fff");
    for (const road of this.roads) this.roadBadge(road);
    this.legs.forEach(({ pattern, miner }, n) => {
      const spots = arcs[n] ? [0.46, 0.36, 0.58, 0.26, 0.7].map(arcs[n]) : [];
      this.badge(count(weightOf(pattern)), spots, miner.colour, pattern.id);
    });
    for (const { at, name } of stops.slice(0, MOST_STOP_LABELS))
      this.label(name, this.project(at), "600 12px", "#1b2430");
    for (const shape of this.shapes) this.shapeBadge(shape);
    for (const { at, name } of landmarks) this.label(name, this.project(at), "500 11px", "#5b6675");
  }

  /** Draws a leg as an arrow that widens towards its head. Returns its arc, unless it is too short to see. */
  arrow({ from, to, pattern, miner }) {
    const [a, b] = [this.project(from.at), this.project(to.at)];
    const lengthPx = Math.hypot(b.x - a.x, b.y - a.y);
    const width = arrowWidth(Math.min(weightOf(pattern) / miner.heaviest, 1));
    const headPx = 7 + 1.7 * width;
    if (lengthPx < 2 * CLEAR_OF_PLACE_PX + headPx) return null;
    const arc = arcBetween(a, b);
    const [start, neck] = [CLEAR_OF_PLACE_PX / lengthPx, 1 - (CLEAR_OF_PLACE_PX + headPx) / lengthPx];
    const beside = (t, px) => {
      const [here, next] = [arc(t), arc(t + 0.001)];
      const scale = px / Math.hypot(next.x - here.x, next.y - here.y);
      return { x: here.x - (next.y - here.y) * scale, y: here.y + (next.x - here.x) * scale };
    };
    const shares = Array.from({ length: 33 }, (_, n) => n / 32);
    const side = (sign) => [
      ...shares.map((share) => beside(start + share * (neck - start), (sign * width * (0.25 + 0.75 * share)) / 2)),
      beside(neck, sign * 0.45 * headPx),
    ];
    const { pen } = this;
    pen.beginPath();
    for (const { x, y } of [...side(1), arc(1 - start), ...side(-1).reverse()]) pen.lineTo(x, y);
    pen.closePath();
    Object.assign(pen, { strokeStyle: "#fffd", lineWidth: 2.5, fillStyle: miner.colour });
    pen.stroke();
    pen.fill();
    this.taken.push({ ...arc((neck + 1 - start) / 2), width: 0.6 * headPx, height: 0.6 * headPx });
    const samples = Math.min(Math.ceil(lengthPx / 8), 200);
    for (let n = 1; n < samples; n++) this.targets.push({ ...arc(n / samples), width: 12, height: 12, id: pattern.id });
    return arc;
  }

  marker({ x, y }, radius, fillStyle, strokeStyle) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(this.pen, { fillStyle, strokeStyle, lineWidth: radius / 2 }).fill();
    this.pen.stroke();
    this.taken.push({ x, y, width: 2 * radius, height: 2 * radius });
  }

  inView({ x, y }, width) {
    return x > width / 2 && x < this.size.width - width / 2 && y > 14 && y < this.size.height - 14;
  }

  /** The first of the spots at which a box is in view and covers no other. */
  place(spots, width, height) {
    const spot = spots.find(
      ({ x, y }) =>
        this.inView({ x, y }, width) &&
        this.taken.every(
          (box) => 2 * Math.abs(box.x - x) > box.width + width + 3 || 2 * Math.abs(box.y - y) > box.height + height + 3,
        ),
    );
    if (spot) this.taken.push({ x: spot.x, y: spot.y, width, height });
    return spot;
  }

  badge(text, spots, colour, id) {
    const { pen } = this;
    pen.font = `650 11px ${this.font}`;
    const [width, height] = [Math.max(pen.measureText(text).width + 13, 20), 18];
    const spot = this.place(spots, width, height);
    if (!spot) return;
    pen.beginPath();
    pen.roundRect(spot.x - width / 2, spot.y - height / 2, width, height, height / 2);
    Object.assign(pen, { fillStyle: colour, strokeStyle: "#fff", lineWidth: 3 }).stroke();
    pen.fill();
    pen.fillStyle = "#fff";
    pen.fillText(text, spot.x, spot.y + 0.5);
    this.targets.push({ x: spot.x, y: spot.y, width, height, id });
  }

  shapeBadge({ pattern, miner, at, isArea }) {
    const { x, y } = this.project(at);
    const spots = (isArea ? [0, 22, 44] : [-18, 18, -38, 38]).map((down) => ({ x, y: y + down }));
    const text = (miner.look.badge && worded(miner.look.badge, pattern)) ?? count(weightOf(pattern));
    this.badge(text, spots, miner.colour, pattern.id);
  }

  roadBadge({ pattern, miner, rank, at }) {
    const { x, y } = this.project(at);
    const spots = [
      { x, y: y - 18 },
      { x, y: y + 18 },
      { x: x + 26, y },
      { x: x - 26, y },
    ];
    this.badge(`#${rank}`, spots, miner.colour, pattern.id);
  }

  label(name, { x, y }, font, colour) {
    const { pen } = this;
    const text = name.length > LONGEST_LABEL ? `${name.slice(0, LONGEST_LABEL - 1)}…` : name;
    pen.font = `${font} ${this.font}`;
    const { width } = pen.measureText(text);
    const side = width / 2;
    const offsets = [
      [0, 15],
      [0, -15],
      [side + 10, 0],
      [-side - 10, 0],
      [side, 15],
      [-side, 15],
      [side, -15],
      [-side, -15],
    ];
    const spots = offsets.map(([right, down]) => ({ x: x + right, y: y + down }));
    for (const spot of spots) {
      spot.crossings = this.targets.filter(
        (on) => Math.abs(on.x - spot.x) < side && Math.abs(on.y - spot.y) < 9,
      ).length;
    }
    const spot =
      text &&
      this.place(
        spots.sort((a, b) => a.crossings - b.crossings),
        width,
        14,
      );
    if (!spot) return;
    Object.assign(pen, { strokeStyle: "#fffffff0", lineWidth: 4, fillStyle: colour });
    pen.strokeText(text, spot.x, spot.y);
    pen.fillText(text, spot.x, spot.y);
  }

  idAt({ x, y }) {
    return this.targets.findLast((box) => 2 * Math.abs(box.x - x) <= box.width && 2 * Math.abs(box.y - y) <= box.height)
      ?.id;
  }
}
