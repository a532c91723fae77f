// Takes the messages of a server, or those that a report holds, and keeps what they say.
import { byId } from "./dom.js";
import { Timeline } from "./timeline.js";

const RETRY_MS = 2000;

export class Feed {
  /** `changed` is called with the type of each message, once it has been taken in. */
  constructor(changed) {
    Object.assign(this, {
      changed,
      timeline: new Timeline(),
      about: {},
      status: {},
      chunks: [],
      vehicles: null,
      lost: false,
    });
  }

  async start() {
    const recording = byId("recording").textContent;
    if (!recording) return this.connect();
    const packed = new Blob([Uint8Array.from(atob(recording), (character) => character.charCodeAt(0))]);
    const text = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).text();
    for (const line of text.split("\n")) if (line) this.take(JSON.parse(line));
  }

  connect() {
    const source = new EventSource("messages");
    source.onopen = () => Object.assign(this, { lost: false, chunks: [], vehicles: null });
    source.onmessage = ({ data }) => this.take(JSON.parse(data));
    source.onerror = () => {
      this.lost = true;
      this.changed("lost");
      // A browser tries again by itself, but not after a proxy's error page.
      if (source.readyState === EventSource.CLOSED) setTimeout(() => this.connect(), RETRY_MS);
    };
  }

  take(message) {
    const { type } = message;
    if (type === "about") this.about = message;
    else if (type === "status") this.status = message;
    else if (type === "vehicles") this.vehicles = message.vehicles;
    else if (type === "traces") this.chunks = [...this.chunks, ...message.chunks].slice(-message.kept);
    else if (type === "history") {
      const viewedMs = this.timeline.step?.endMs ?? Infinity;
      this.timeline = new Timeline(message.base, message.steps);
      this.timeline.seek(this.timeline.indexAt(viewedMs));
    } else if (type === "step") {
      this.timeline.add(message.step);
      this.timeline.keep(message.kept);
    }
    this.changed(type);
  }

  /** A failure needs no message of its own: the page already says when the server is gone. */
  pause(paused) {
    if (this.about.mode === "replay") fetch(paused ? "pause" : "resume", { method: "POST" }).catch(() => {});
  }
}
