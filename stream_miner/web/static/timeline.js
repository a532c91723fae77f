// The steps that the server sent, and what stands after the one in view. It can move both ways.

function put(items, id, item) {
  if (item && !item.ended) items.set(id, item);
  else items.delete(id);
}

export class Timeline {
  constructor(base = [], steps = []) {
    this.base = new Map(base.map((item) => [item.id, item]));
    this.latest = new Map(this.base);
    this.standing = new Map(this.base);
    this.steps = [];
    this.at = -1;
    for (const step of steps) this.add(step);
  }

  get step() {
    return this.steps[this.at];
  }

  get atEnd() {
    return this.at === this.steps.length - 1;
  }

  add({ end_ms: endMs, vehicles, changes }) {
    const step = { endMs, vehicles, changes: new Map(), before: new Map() };
    step.patterns =
      this.steps.at(-1)?.patterns ?? [...this.base.values()].filter((item) => item.item === "pattern").length;
    for (const item of changes) {
      const before = this.latest.get(item.id);
      step.changes.set(item.id, item);
      step.before.set(item.id, before);
      step.patterns += (item.item === "pattern") - (before?.item === "pattern");
      put(this.latest, item.id, item);
    }
    this.steps.push(step);
  }

  /** Forgets what the server has forgotten. */
  keep(most) {
    const extra = this.steps.length - most;
    if (extra <= 0) return;
    if (this.at < extra) this.seek(extra);
    for (const step of this.steps.splice(0, extra)) for (const [id, item] of step.changes) put(this.base, id, item);
    this.at -= extra;
  }

  seek(index) {
    const target = Math.min(Math.max(index, 0), this.steps.length - 1);
    while (this.at < target) for (const [id, item] of this.steps[++this.at].changes) put(this.standing, id, item);
    while (this.at > target) for (const [id, item] of this.steps[this.at--].before) put(this.standing, id, item);
  }

  /** The last step that ends by a time. */
  indexAt(ms) {
    return this.steps.findLastIndex((step) => step.endMs <= ms);
  }

  /** A pattern after each step, with undefined while it does not stand. */
  course(id) {
    let item = this.base.get(id);
    return this.steps.map((step) => {
      item = step.changes.get(id) ?? item;
      return item?.ended ? undefined : item;
    });
  }

  /** A pattern as it stands, or else as it last stood, with when and why it ended. */
  find(id) {
    if (this.standing.has(id)) return { pattern: this.standing.get(id) };
    const step = this.steps.findLast((each, index) => index <= this.at && each.changes.has(id));
    return (
      step?.before.get(id) && { pattern: step.before.get(id), endedMs: step.endMs, reason: step.changes.get(id).ended }
    );
  }

  /** What happened to patterns, from the step in view backwards. */
  *happenings() {
    for (let index = this.at; index >= 0; index--) {
      const { endMs, changes, before } = this.steps[index];
      for (const [id, item] of changes) {
        const pattern = item.ended ? before.get(id) : item;
        const verb = item.ended ? "ended" : before.get(id) ? "changed" : "appeared";
        if (pattern?.item === "pattern") yield { endMs, verb, pattern };
      }
    }
  }
}
