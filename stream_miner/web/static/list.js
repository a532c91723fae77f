// The ranked list. Only the rows in view are elements, so its length costs nothing.
import { byId, element, refill } from "./dom.js";
import { count } from "./format.js";
import { hintOf, isBranch, kindName, statusColour, titleOf, weightOf } from "./patterns.js";

const ROW_PX = 42;

function warningOf(miner) {
  const flagged = (flag) => miner.slides.find((slide) => slide[flag]);
  if (flagged("overloaded")) return `Overloaded: ${flagged("overloaded").advice ?? "this window was not mined"}`;
  return flagged("advice")?.advice ?? (flagged("truncated") && "More were left out by max_patterns");
}

export class RankedList {
  constructor({ select }) {
    Object.assign(this, { select, list: byId("list"), rows: [], nodes: new Map() });
    this.opened = new Set(); // the names of the miners that show all their patterns
    this.unfolded = new Set(); // the ids of the routes that show their branches
    this.list.addEventListener("scroll", () => this.draw());
    this.list.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.scene && this.show(this.scene)).observe(this.list);
  }

  /** The miners share the height, each with its best few, until one is opened. */
  show(scene) {
    const miners = scene.shown;
    const lengths = new Map(miners.map((miner) => [miner, Math.min(miner.leading.length, 2)]));
    let room = Math.floor(this.list.clientHeight / ROW_PX) - miners.length;
    for (const miner of miners)
      room -= Math.max(lengths.get(miner), 1) + Boolean(miner.patterns.length && warningOf(miner));
    for (let growing = miners; room > 0 && growing.length;) {
      growing = growing.filter((miner) => lengths.get(miner) < miner.leading.length).slice(0, room);
      for (const miner of growing) lengths.set(miner, lengths.get(miner) + 1);
      room -= growing.length;
    }
    this.scene = scene;
    this.rows = miners.flatMap((miner) => this.rowsOf(miner, miners.length > 1 ? lengths.get(miner) : Infinity));
    byId("rows").style.height = `${ROW_PX * this.rows.length}px`;
    this.draw();
  }

  rowsOf(miner, length) {
    const opened = this.opened.has(miner.name);
    const [warning, foldable] = [warningOf(miner), miner.leading.length > length];
    const remark = warning || (!miner.patterns.length && (miner.total ? "None matches" : "None in this window"));
    const patterns = opened ? miner.leading : miner.leading.slice(0, length);
    return [
      {
        key: `heading ${miner.name}`,
        miner,
        button: foldable && (opened ? "Show fewer" : `All ${count(miner.leading.length)}`),
      },
      ...(remark ? [{ key: `remark ${miner.name}`, miner, remark, warning }] : []),
      ...patterns
        .flatMap((pattern) => [pattern, ...this.shownBranches(miner, pattern)])
        .map((pattern) => ({ key: `pattern ${pattern.id}`, miner, pattern })),
    ];
  }

  /** A search hides nothing that it finds. */
  shownBranches(miner, { id }) {
    return ((this.scene.search || this.unfolded.has(id)) && miner.branches.get(id)) || [];
  }

  /** The button that shows or hides a route's branches, if it has any. */
  foldButton(miner, { id }) {
    const branches = miner.branches.get(id)?.length;
    if (!branches || this.scene.search) return null;
    const text = `${count(branches)} ${branches === 1 ? "branch" : "branches"}`;
    return element("button", { type: "button", "aria-expanded": this.unfolded.has(id) }, text);
  }

  toggle(set, key) {
    if (!set.delete(key)) set.add(key);
    this.show(this.scene);
  }

  draw() {
    const first = Math.max(Math.floor(this.list.scrollTop / ROW_PX) - 4, 0);
    const rows = this.rows.slice(first, first + Math.ceil(this.list.clientHeight / ROW_PX) + 8);
    const nodes = new Map(rows.map((row) => [row.key, this.nodes.get(row.key) ?? this.make(row)]));
    for (const [key, node] of this.nodes) if (!nodes.has(key)) node.remove();
    this.nodes = nodes;
    const parent = byId("rows");
    rows.forEach((row, n) => {
      const node = nodes.get(row.key);
      node.style.top = `${ROW_PX * (first + n)}px`;
      this.fill(node, row);
      if (parent.children[n] !== node) parent.insertBefore(node, parent.children[n] ?? null);
    });
  }

  make({ miner, pattern, remark }) {
    const node = element("div", {
      class: `row ${pattern ? "pattern" : remark ? "remark" : "heading"}`,
      "--colour": miner.colour,
    });
    node.setAttribute("role", pattern ? "option" : "presentation");
    if (pattern) node.dataset.id = pattern.id;
    node.addEventListener("click", ({ target }) => {
      const onButton = target.closest("button");
      if (pattern && onButton) this.toggle(this.unfolded, pattern.id);
      else if (pattern) this.select(pattern.id, true);
      else if (onButton) this.toggle(this.opened, miner.name);
    });
    return node;
  }

  fill(node, { miner, pattern, remark, warning, button }) {
    const span = (name, text) => element("span", { class: name }, text);
    if (pattern) {
      const bar = element("span", {
        class: "bar",
        "--share": `${Math.round((100 * weightOf(pattern)) / miner.heaviest)}%`,
      });
      node.setAttribute("aria-selected", pattern.id === this.scene.selectedId);
      node.classList.toggle("branch", isBranch(pattern));
      node.style.setProperty("--colour", statusColour(pattern) ?? miner.colour);
      node.title = titleOf(pattern);
      refill(
        node,
        span("rank", isBranch(pattern) ? "↳" : count(miner.ranks.get(pattern.id))),
        element("span", { class: "title" }, span("name", node.title), this.foldButton(miner, pattern)),
        span("value", count(weightOf(pattern))),
        span("hint", hintOf(pattern)),
        bar,
      );
    } else if (remark) {
      node.classList.toggle("warning", Boolean(warning));
      refill(node, element("span", { title: remark }, remark));
    } else {
      const kinds = `${kindName(miner.kind)}s`;
      const hint = span("hint", `${kinds === miner.name ? "" : kinds} by ${miner.look.weight_name}`);
      refill(node, element("b", {}, miner.name), hint, button ? element("button", { type: "button" }, button) : null);
    }
  }

  /** Scrolls to a pattern, unfolding its road and opening its miner if need be. */
  reveal(pattern) {
    const index = () => this.rows.findIndex((row) => row.pattern?.id === pattern.id);
    if (index() < 0 && isBranch(pattern)) {
      this.unfolded.add(pattern.branch_of);
      this.show(this.scene);
    }
    if (index() < 0) {
      this.opened.add(pattern.miner);
      this.show(this.scene);
    }
    if (index() < 0) return;
    const topPx = ROW_PX * index();
    this.list.scrollTop = Math.min(topPx, Math.max(this.list.scrollTop, topPx + ROW_PX - this.list.clientHeight));
  }

  press(event) {
    const { selected } = this.scene;
    if (selected && ["ArrowRight", "ArrowLeft"].includes(event.key)) {
      const roadId = selected.pattern.branch_of ?? selected.pattern.id;
      if (event.key === "ArrowRight") this.unfolded.add(roadId);
      else if (this.unfolded.delete(roadId)) this.select(roadId);
      this.show(this.scene);
    }
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    const ids = this.rows.filter((row) => row.pattern).map((row) => row.pattern.id);
    const next = ids[ids.indexOf(this.scene.selectedId) + move];
    if (next) this.select(next, true);
  }
}
