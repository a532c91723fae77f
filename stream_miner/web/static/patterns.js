// What a pattern is called and what it is ranked by. Its family's look says which: see miners/look.py.
import { count, counted, distance, duration, percent, timeBeside } from "./format.js";
import { lonNear, offsetM, positionsOf } from "./geometry.js";

const COMPASS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];
const LANDMARK_WITHIN_M = 600;
const FIELD = /\{([\w,]+)(?::([^}]+))?\}/g;
let landmarks = [];
let looks = new Map();
let usualLook;

export function useLooks(about) {
  landmarks = about.places;
  looks = new Map(Object.entries(about.looks));
  usualLook = about.usual_look;
}

export const lookOf = (kind) => looks.get(kind) ?? usualLook;
export const kindName = (kind) => lookOf(kind).nouns[kind] ?? kind;
export const weightOf = (pattern) => pattern[lookOf(pattern.kind).weight];
export const namesOf = (pattern) => pattern.names ?? pattern.places ?? [];
export const isBranch = (pattern) => Boolean(pattern.branch_of);

const statusOf = (pattern) => pattern[lookOf(pattern.kind).status];

/** The colour of a pattern's status, if its family has one. */
export const statusColour = (pattern) => lookOf(pattern.kind).statuses[statusOf(pattern)];

/** Higher for a status that is more urgent, and 0 for a family that has none. */
export const urgencyOf = (pattern) =>
  Object.keys(lookOf(pattern.kind).statuses).reverse().indexOf(statusOf(pattern)) + 1;

const lengthOf = (pattern) => pattern[lookOf(pattern.kind).longer_first]?.length ?? 0;

/** Branches come last. A route's `rank` only settles ties, because below the top ten it may be out of date. */
export function byRank(a, b) {
  const sooner = isBranch(a) - isBranch(b) || urgencyOf(b) - urgencyOf(a);
  const heavier = sooner || weightOf(b) - weightOf(a) || (a.rank ?? 0) - (b.rank ?? 0);
  return heavier || b.support - a.support || lengthOf(b) - lengthOf(a) || (a.id < b.id ? -1 : 1);
}

/** The positions of a route's busiest piece. */
export function peakOf({ geometry, peak_range: range }) {
  if (!range) return [];
  // Where the antimeridian cuts a route, the two positions on it are no vertices.
  const lines = geometry?.type === "MultiLineString" ? geometry.coordinates : [positionsOf(geometry)];
  const vertices = lines.flatMap((line, n) => line.slice(n > 0 ? 1 : 0, n < lines.length - 1 ? -1 : undefined));
  return vertices.slice(range[0], range[1] + 1).map(([lon, lat]) => [lonNear(lon, vertices[0][0]), lat]);
}

function landmarkAt(position) {
  let [best, bestM] = [undefined, LANDMARK_WITHIN_M];
  for (const { name, at } of landmarks) {
    const awayM = Math.hypot(...offsetM(position, at));
    if (awayM < bestM) [best, bestM] = [name, awayM];
  }
  return best;
}

function bearing(line) {
  const turns = Math.atan2(...offsetM(line[0], line.at(-1))) / (2 * Math.PI);
  return COMPASS[Math.round(8 * turns + 8) % 8];
}

/** A line by the landmarks at its ends, or else by its length and bearing. */
function course(geometry, lengthM) {
  const line = positionsOf(geometry);
  const [from, to] = [landmarkAt(line[0]), landmarkAt(line.at(-1))];
  if (from && to && from !== to) return `${from} → ${to}`;
  const way = `${distance(lengthM)} ${bearing(line)}`;
  return from ? `${way} from ${from}` : to ? `${way} to ${to}` : way;
}

function few(names, total = names.length) {
  const shown = names.slice(0, total > 3 ? 2 : 3);
  const more = total - shown.length;
  return shown.join(", ") + (more ? ` and ${count(more)} more` : "");
}

function period(...times) {
  const [firstMs, lastMs] = times.map((time) => 60_000 * Math.floor(Date.parse(time) / 60_000));
  return `${timeBeside(firstMs, lastMs)} to ${timeBeside(lastMs, firstMs)}`;
}

/** A period that has a `start` and an `end`, with its day. */
function datedPeriod({ start, end }) {
  const [startMs, endMs] = [start, end].map((time) => 60_000 * Math.floor(Date.parse(time) / 60_000));
  return `${timeBeside(startMs, 0)} to ${timeBeside(endMs, startMs)}`;
}

const slowPeriod = (one) =>
  `${datedPeriod(one)}: ${duration(one.duration_s)}, usually ${duration(one.usual_duration_s)}`;

/** What a template may ask for. One that has nothing to say gives null. */
const FORMATS = {
  text: String,
  count,
  percent,
  distance,
  duration,
  few,
  period,
  dated_period: datedPeriod,
  slow_periods: (list) => list.map(slowPeriod).join("; ") || null,
  noun: kindName,
  speed: (kmh) => `${Math.round(kmh)} km/h`,
  chain: (names) => names.join(" → "),
  course: (geometry, lengthM) => (positionsOf(geometry).length ? course(geometry, lengthM) : null),
  bearing: (geometry) => (positionsOf(geometry).length ? `(${bearing(positionsOf(geometry))})` : null),
  total_duration: (seconds) => (seconds.length ? duration(seconds.reduce((sum, each) => sum + each)) : null),
};

function formatted(values, format) {
  if (values.some((value) => value == null)) return null;
  if (format.startsWith("#")) return counted(values[0].length ?? values[0], format.slice(1));
  return FORMATS[format](...values);
}

/** A template with a pattern's properties in it, or null if the pattern lacks one of them. */
export function worded(template, pattern) {
  let isWhole = true;
  const text = template.replace(FIELD, (_, names, format = "text") => {
    const values = names.split(",").map((name) => pattern[name]);
    const part = formatted(values, format);
    isWhole &&= part != null;
    return part;
  });
  return isWhole ? text : null;
}

export const titleOf = (pattern) =>
  lookOf(pattern.kind).titles.reduce((title, template) => title ?? worded(template, pattern), null) ?? pattern.id;

export function hintOf(pattern) {
  const hints = lookOf(pattern.kind).hints.map((template) => worded(template, pattern));
  return [pattern.split, ...hints].filter(Boolean).join(" · ");
}

/** Pairs of a name and a value, for the details. */
export function factsOf(pattern) {
  const { facts, style } = lookOf(pattern.kind);
  const legsS = (style === "arrows" && pattern.legs_s) || [];
  return [
    ["Split", pattern.split],
    ...Object.entries(facts).map(([name, template]) => [name, worded(template, pattern)]),
    ...legsS.map((legS, n) => [`Median time to ${namesOf(pattern)[n + 1]}`, duration(legS)]),
  ].filter(([, value]) => value != null);
}

export function mentions(pattern, lowerCase) {
  const { searched } = lookOf(pattern.kind);
  const texts = searched.length ? searched.flatMap((name) => pattern[name] ?? []) : [titleOf(pattern)];
  return [pattern.id, ...texts].some((text) => text.toLowerCase().includes(lowerCase));
}
