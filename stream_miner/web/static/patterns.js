// What each kind of pattern is called, and what it is ranked by.
import { count, counted, distance, duration, percent, timeBeside } from "./format.js";
import { lonNear, offsetM, positionsOf } from "./geometry.js";

const COMPASS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];
const LANDMARK_WITHIN_M = 600;
const TRIP_START = /@\d{4}-\d\d-\d\dT[\d:.]+Z$/;
const KIND_NAMES = { colocation: "co-location" };
let landmarks = [];

export function useLandmarks(places) {
  landmarks = places;
}

export const familyOf = (kind) => (kind === "route" || kind === "sequence" ? kind : "group");
export const kindName = (kind) => KIND_NAMES[kind] ?? kind;
export const weightOf = (pattern) => pattern.peak_support ?? pattern.member_count ?? pattern.support;
export const namesOf = (pattern) => pattern.names ?? pattern.places;

export const WEIGHT_NAMES = { route: "peak trips", group: "members", sequence: "support" };

export const isBranch = (pattern) => Boolean(pattern.branch_of);

/** Branches come last. A route's `rank` only settles ties, because below the top ten it may be out of date. */
export function byRank(a, b) {
  const heavier = isBranch(a) - isBranch(b) || weightOf(b) - weightOf(a) || (a.rank ?? 0) - (b.rank ?? 0);
  const longer = (b.places?.length ?? 0) - (a.places?.length ?? 0);
  return heavier || b.support - a.support || longer || (a.id < b.id ? -1 : 1);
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

function routeTitle(route) {
  const line = positionsOf(route.geometry);
  if (!line.length) return distance(route.length_m);
  const [from, to] = [landmarkAt(line[0]), landmarkAt(line.at(-1))];
  if (from && to && from !== to) return `${from} → ${to}`;
  const turns = Math.atan2(...offsetM(line[0], line.at(-1))) / (2 * Math.PI);
  const way = `${distance(route.length_m)} ${COMPASS[Math.round(8 * turns + 8) % 8]}`;
  return from ? `${way} from ${from}` : to ? `${way} to ${to}` : way;
}

/** Trips have long names, made of an object and a time, which make no title. */
const isOfTrips = (group) => TRIP_START.test(group.members[0]);

export function titleOf(pattern) {
  if (pattern.kind === "route") return routeTitle(pattern);
  if (pattern.kind === "sequence") return namesOf(pattern).join(" → ");
  if (isOfTrips(pattern)) {
    return `${counted(pattern.member_count, "trip")} through ${counted(pattern.support, "tile")}`;
  }
  const shown = pattern.members.slice(0, pattern.member_count > 3 ? 2 : 3);
  const more = pattern.member_count - shown.length;
  return shown.join(", ") + (more ? ` and ${count(more)} more` : "");
}

function periodOf(group) {
  const [firstMs, lastMs] = [group.first_seen, group.last_seen].map(
    (time) => 60_000 * Math.floor(Date.parse(time) / 60_000),
  );
  return `${timeBeside(firstMs, lastMs)} to ${timeBeside(lastMs, firstMs)}`;
}

const speedOf = (route) => (route.speed_kmh == null ? null : `${Math.round(route.speed_kmh)} km/h`);
const shareOf = (pattern) => (pattern.share == null ? null : percent(pattern.share));

export function hintOf(pattern) {
  const parts = {
    route: () => [`${count(pattern.support)} end to end`, duration(pattern.duration_s), speedOf(pattern)],
    group: () => [periodOf(pattern), isOfTrips(pattern) ? null : counted(pattern.support, "tile")],
    sequence: () => [
      counted(pattern.places.length, "stop"),
      pattern.legs_s.length ? `${duration(pattern.legs_s.reduce((sum, leg) => sum + leg))} on the way` : null,
    ],
  }[familyOf(pattern.kind)]();
  return [pattern.split, ...parts].filter(Boolean).join(" · ");
}

/** Pairs of a name and a value, for the details. */
export function factsOf(pattern) {
  const facts = {
    route: () => [
      ["Trips, end to end", count(pattern.support)],
      ["Trips, at its busiest", count(pattern.peak_support)],
      ["Share of trips", shareOf(pattern)],
      ["Objects", count(pattern.objects)],
      ["Length", distance(pattern.length_m)],
      ["Median time", duration(pattern.duration_s)],
      ["Speed", speedOf(pattern)],
    ],
    group: () => [
      ["Members", count(pattern.member_count)],
      ["Shared tiles", count(pattern.support)],
      ["Seen", periodOf(pattern)],
    ],
    sequence: () => [
      ["Support", count(pattern.support)],
      ["Share", shareOf(pattern)],
      ...pattern.legs_s.map((leg, n) => [`Median time to ${namesOf(pattern)[n + 1]}`, duration(leg)]),
    ],
  }[familyOf(pattern.kind)]();
  return [["Split", pattern.split], ...facts].filter(([, value]) => value != null);
}

export function mentions(pattern, lowerCase) {
  const texts = [pattern.id, ...(pattern.members ?? pattern.places ?? [titleOf(pattern)]), ...(pattern.names ?? [])];
  return texts.some((text) => text.toLowerCase().includes(lowerCase));
}
