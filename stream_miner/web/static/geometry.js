// Positions are [longitude, latitude].

export const UNITS_A_DEGREE = 100_000;
const DEPTHS = { Point: 0, MultiPoint: 1, LineString: 1, MultiLineString: 2, Polygon: 2, MultiPolygon: 3 };

/** The geometries in a collection, or any other geometry alone. */
export const partsOf = (geometry) =>
  geometry?.type === "GeometryCollection" ? geometry.geometries.flatMap(partsOf) : geometry ? [geometry] : [];

export const positionsOf = (geometry) =>
  partsOf(geometry).flatMap(({ type, coordinates }) => (type in DEPTHS ? [coordinates].flat(DEPTHS[type]) : []));

/** What a geometry is drawn as in the style `shape`. */
export const shapeOf = ({ type }) =>
  type.endsWith("Polygon") ? "area" : type.endsWith("LineString") ? "path" : "spot";

/** The same meridian, within half a turn of another. */
export const lonNear = (lon, other) => lon + 360 * Math.round((other - lon) / 360);

/** Metres east and north, for positions in one region. */
export function offsetM([lon, lat], [toLon, toLat]) {
  return [(lonNear(toLon, lon) - lon) * 111_320 * Math.cos((lat * Math.PI) / 180), (toLat - lat) * 111_130];
}

/** Their bounds, less the share `trim` on each side, so that a few strays do not shrink the city to a dot. */
export function boundsOf(positions, trim = 0) {
  if (!positions.length) return null;
  const lons = Float64Array.from(positions, ([lon]) => lonNear(lon, positions[0][0])).sort();
  const lats = Float64Array.from(positions, ([, lat]) => Math.min(Math.max(lat, -85), 85)).sort();
  const skipped = Math.floor(trim * positions.length);
  return [
    [lons[skipped], lats[skipped]],
    [lons.at(-1 - skipped), lats.at(-1 - skipped)],
  ];
}

/** A function from a position to pixels, as the map now stands. */
export function projector(map) {
  const centre = map.getCenter().lng;
  return ([lon, lat]) => map.project([lonNear(lon, centre), lat]);
}
