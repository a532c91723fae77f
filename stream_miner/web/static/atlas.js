// The map: its camera, its switches, and what the pointer is on.
import { Annotations } from "./annotations.js";
import { byId } from "./dom.js";
import { boundsOf, positionsOf } from "./geometry.js";
import { Layers, mapStyle, segmentsOf } from "./layers.js";
import { titleOf } from "./patterns.js";
import { Vehicles } from "./vehicles.js";

const DETAILS_PX = 330;
const LEGEND_PX = 140;

/** Resolves to null in a browser without WebGL, where the rest of the page still works. */
export async function openAtlas(actions) {
  if (!document.createElement("canvas").getContext("webgl")) return null;
  const map = new maplibregl.Map({
    container: "map",
    style: mapStyle(),
    attributionControl: false,
    dragRotate: false,
    maxPitch: 0,
    fadeDuration: 0,
  });
  map.touchZoomRotate.disableRotation();
  map.keyboard.disableRotation();
  map.addControl(new maplibregl.ScaleControl({ maxWidth: 130 }), "bottom-right");
  map.addControl(new maplibregl.NavigationControl({ showCompass: false }), "bottom-right");
  await map.once("style.load");
  return new Atlas(map, actions);
}

class Atlas {
  constructor(map, { select, find }) {
    Object.assign(this, { map, chunks: [], fittedTo: 0, steered: false });
    this.layers = new Layers(map);
    this.annotations = new Annotations(map, byId("annotations"));
    this.vehicles = new Vehicles(map, byId("vehicles"));
    map.on("movestart", (event) => (this.steered ||= Boolean(event.originalEvent)));
    map.on("click", ({ point }) => select(this.idAt(point) ?? null));
    map.on("mousemove", ({ point }) => this.hover(point, find));
    map.on("mouseout", () => (byId("tip").hidden = true));
    map.on("error", ({ sourceId, error }) => {
      if (sourceId === "basemap") byId("credit").textContent = `Some tiles cannot be reached · ${this.credit}`;
      else console.error(error);
    });
    this.credit = byId("credit").textContent;
    this.wireSwitches();
  }

  wireSwitches() {
    const switches = {
      traces: (on) => this.layers.toggle("traces", on),
      cells: (on) => ["cells", "cell-edges"].forEach((layer) => this.layers.toggle(layer, on)),
      vehicles: (on) => {
        byId("vehicles").hidden = !on;
        this.vehicles.draw();
      },
      basemap: (on) => {
        this.layers.showBasemap(byId("map").dataset.basemap, on);
        Object.assign(byId("credit"), { hidden: !on, textContent: this.credit });
      },
    };
    for (const [name, apply] of Object.entries(switches)) {
      const box = byId(`show-${name}`);
      box.checked = box.defaultChecked; // or a reload could switch the basemap on unasked
      box.addEventListener("change", () => apply(box.checked));
    }
    byId("fit").addEventListener("click", () => this.fit());
  }

  show(scene, { vehicles, glideMs, chunks, landmarks }) {
    if (chunks !== this.chunks) this.layers.showTraces(chunks);
    Object.assign(this, { scene, chunks });
    this.layers.show(scene);
    this.annotations.show(scene, landmarks);
    this.vehicles.show(vehicles, glideMs, scene);
    // Until the viewer takes over, look again whenever there is much more to see.
    const amount =
      chunks.reduce((sum, chunk) => sum + chunk.length / 4, 0) +
      scene.shown.reduce((sum, miner) => sum + miner.drawn.length, 0);
    if (!this.steered && amount > 3 * this.fittedTo) {
      this.fittedTo = amount;
      this.fit();
    }
  }

  fit() {
    const traced = this.chunks.flatMap((chunk) => Array.from(segmentsOf(chunk), ([start]) => start));
    // Whole cells reach far past the roads, so areas count only if there are no traces.
    const miners = (this.scene?.shown ?? []).filter((miner) => !(miner.areas && traced.length));
    const drawn = miners.flatMap((miner) => miner.drawn.flatMap((pattern) => positionsOf(pattern.geometry)));
    const bounds = boundsOf([...(boundsOf(drawn) ?? []), ...(boundsOf(traced, drawn.length ? 0.05 : 0.03) ?? [])]);
    if (bounds) this.map.fitBounds(bounds, { padding: this.padding(0), maxZoom: 16, animate: false });
  }

  /** Brings a pattern into view, clear of its details. */
  visit(pattern) {
    const bounds = boundsOf(positionsOf(pattern.geometry));
    this.steered = true;
    if (bounds)
      this.map.fitBounds(bounds, {
        padding: this.padding(DETAILS_PX),
        maxZoom: Math.max(this.map.getZoom(), 14),
        duration: 500,
      });
  }

  padding(rightPx) {
    const { clientWidth, clientHeight } = this.map.getContainer();
    const margin = Math.min(clientWidth, clientHeight) / 12;
    return {
      top: margin,
      bottom: margin,
      left: margin + Math.min(LEGEND_PX, clientWidth / 8),
      right: margin + Math.min(rightPx, clientWidth / 3),
    };
  }

  idAt(point) {
    return this.annotations.idAt(point) ?? this.layers.idAt(point);
  }

  hover(point, find) {
    const pattern = find(this.idAt(point));
    const text = this.vehicles.idAt(point) ?? (pattern && titleOf(pattern));
    this.map.getCanvas().style.cursor = pattern ? "pointer" : "";
    Object.assign(byId("tip"), { hidden: !text, textContent: text ?? "" });
    Object.assign(byId("tip").style, { left: `${point.x + 12}px`, top: `${point.y + 14}px` });
  }
}
