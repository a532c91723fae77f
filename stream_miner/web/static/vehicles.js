// The vehicles, on a canvas of their own, so that moving them does not redraw the map.
import { blankCanvas } from "./dom.js";
import { UNITS_A_DEGREE, projector } from "./geometry.js";

const REDRAW_MS = 33;
const stillPreferred = matchMedia("(prefers-reduced-motion: reduce)");

/** A row is an id, a position, and then the differences to each next position. */
function wayOf(row) {
  const way = [];
  for (let n = 1, lon = 0, lat = 0; n < row.length; n += 2) {
    [lon, lat] = [lon + row[n], lat + row[n + 1]];
    way.push([lon / UNITS_A_DEGREE, lat / UNITS_A_DEGREE]);
  }
  return way;
}

export class Vehicles {
  constructor(map, canvas) {
    Object.assign(this, { map, canvas, ways: [], spots: [], members: new Set(), startMs: 0, glideMs: 0 });
    map.on("move", () => this.draw());
  }

  /** Each vehicle glides along its way for `glideMs`. The selected group's members stand out. */
  show(vehicles, glideMs, scene) {
    const chosen = scene.selected?.pattern;
    this.members = new Set(chosen?.members);
    this.colour = chosen && scene.miner(chosen.miner, chosen.kind).colour;
    if (vehicles !== this.vehicles) {
      this.ways = (vehicles?.rows ?? []).map((row) => ({ id: row[0], way: wayOf(row) }));
      Object.assign(this, { vehicles, startMs: performance.now(), glideMs: stillPreferred.matches ? 0 : glideMs });
    }
    this.draw();
  }

  draw() {
    clearTimeout(this.timer);
    const done = this.glideMs ? Math.min((performance.now() - this.startMs) / this.glideMs, 1) : 1;
    const [pen, project] = [blankCanvas(this.canvas), projector(this.map)];
    this.spots = (this.canvas.hidden ? [] : this.ways).map(({ id, way }) => {
      const along = done * (way.length - 1);
      const [a, b] = [project(way[Math.floor(along)]), project(way[Math.ceil(along)])];
      return { id, moving: way.length > 1, x: a.x + (b.x - a.x) * (along % 1), y: a.y + (b.y - a.y) * (along % 1) };
    });
    const dots = (spots, radius, fillStyle) => {
      pen.beginPath();
      for (const { x, y } of spots) {
        pen.moveTo(x + radius, y);
        pen.arc(x, y, radius, 0, 2 * Math.PI);
      }
      Object.assign(pen, { fillStyle, strokeStyle: "#fffc", lineWidth: 1.6 }).stroke();
      pen.fill();
    };
    dots(
      this.spots.filter(({ moving }) => !moving),
      1.6,
      "#98a1ad",
    );
    dots(
      this.spots.filter(({ moving }) => moving),
      2,
      "#39434f",
    );
    dots(
      this.spots.filter(({ id }) => this.members.has(id)),
      4.5,
      this.colour,
    );
    if (done < 1 && this.spots.length) this.timer = setTimeout(() => this.draw(), REDRAW_MS);
  }

  idAt({ x, y }) {
    return this.spots.find((spot) => Math.hypot(spot.x - x, spot.y - y) < 4)?.id;
  }
}
