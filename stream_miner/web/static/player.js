// Which step is in view: the latest, or one that the viewer chose, or each in turn.
import { stairs } from "./charts.js";
import { byId, drawing, refill } from "./dom.js";
import { fullTime, timeBeside } from "./format.js";

const RECORDED_STEP_MS = 400;

export class Player {
  /** `feed` has `timeline`, `about` and `status`. */
  constructor(feed, changed) {
    Object.assign(this, { feed, changed, held: false, timer: null, glideMs: 0 });
    byId("play").addEventListener("click", () => (this.playing ? this.hold() : this.play()));
    byId("scrub").addEventListener("input", ({ target }) => this.jump(feed.timeline.indexAt(target.valueAsNumber)));
    byId("scrub").addEventListener("keydown", (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1, ArrowDown: -1, ArrowUp: 1 }[event.key];
      if (!move) return;
      event.preventDefault();
      this.jump(feed.timeline.at + move);
    });
  }

  /** Whether more steps may come. */
  get open() {
    return this.feed.about.mode !== "recorded" && !this.feed.status.finished;
  }

  get following() {
    return !this.held && !this.timer;
  }

  get playing() {
    return Boolean(this.timer) || (this.following && this.open && !this.feed.status.paused);
  }

  get stepMs() {
    return this.feed.about.mode === "recorded"
      ? RECORDED_STEP_MS
      : Math.min(Math.max(1000 * this.feed.about.step_s, 100), 2000);
  }

  /** After the timeline has grown or been replaced. */
  follow() {
    if (!this.following) return;
    this.feed.timeline.seek(Infinity);
    this.glideMs = this.open ? this.stepMs : 0;
  }

  hold() {
    clearInterval(this.timer);
    if (!this.held) this.feed.pause(true);
    Object.assign(this, { held: true, timer: null });
    this.changed();
  }

  jump(index) {
    this.feed.timeline.seek(index);
    this.glideMs = 0;
    this.hold();
  }

  /** A live map returns to the present. A replay goes on from here, and its source waits until it has caught up. */
  play() {
    this.held = false;
    if (this.feed.about.mode === "live") this.follow();
    else {
      if (this.feed.timeline.atEnd && !this.open) this.feed.timeline.seek(0);
      this.timer = setInterval(() => this.advance(), this.stepMs);
      if (this.feed.timeline.atEnd) this.advance();
    }
    this.changed();
  }

  advance() {
    const { timeline } = this.feed;
    timeline.seek(timeline.at + 1);
    this.glideMs = this.stepMs;
    if (timeline.atEnd) {
      clearInterval(this.timer);
      this.timer = null;
      this.feed.pause(false);
    }
    this.changed();
  }

  show() {
    const { timeline, about } = this.feed;
    const { steps, step } = timeline;
    const hidden = steps.length < (this.open ? 1 : 2);
    byId("player").hidden = byId("events").hidden = hidden;
    if (hidden) return;
    const [fromMs, toMs] = [steps[0].endMs, Math.max(steps.at(-1).endMs, about.span_ms?.[1] ?? -Infinity)];
    byId("play").setAttribute("aria-label", this.playing ? "Pause" : "Play");
    Object.assign(byId("scrub"), { min: fromMs, max: toMs, value: step.endMs, ariaValueText: fullTime(step.endMs) });
    byId("from").textContent = timeBeside(fromMs, toMs);
    byId("to").textContent = timeBeside(toMs, fromMs);
    const [timesMs, patterns] = [steps.map((each) => each.endMs), steps.map((each) => each.patterns)];
    const box = { fromMs, toMs, top: Math.max(...patterns), width: 1000, height: 30 };
    const area = (length, fill) =>
      drawing("path", { d: stairs(timesMs.slice(0, length), patterns.slice(0, length), box).area, fill });
    const attributes = { viewBox: "0 0 1000 30", preserveAspectRatio: "none", "aria-hidden": true };
    refill(
      byId("activity"),
      drawing("svg", attributes, area(steps.length, "#e6e9ed"), area(timeline.at + 1, "#b9cde0")),
    );
  }
}
