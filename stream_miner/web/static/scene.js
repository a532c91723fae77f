// What is in view: each miner's patterns in order of rank, after the viewer's filters.
import { byRank, isBranch, lookOf, mentions, weightOf } from "./patterns.js";

export const CELL_COLOUR = "#e9a820";
export const PEAK_COLOUR = "#ffd23f";

const MOST_ARROWED = 1000;

/** The best groups that share no member. Parts of a group are groups too, and would be drawn on top of it. */
function apart(groups, limit) {
  const [chosen, members] = [[], new Set()];
  for (const group of groups) {
    if (chosen.length === limit) break;
    if (group.members.some((member) => members.has(member))) continue;
    chosen.push(group);
    for (const member of group.members) members.add(member);
  }
  return chosen;
}

/** The patterns that lead, and the branches of each by its id. A branch leads if its road is not among them. */
function folded(patterns) {
  const [leading, branches] = [[], new Map()];
  for (const pattern of patterns) {
    if (branches.has(pattern.branch_of)) branches.get(pattern.branch_of).push(pattern);
    else leading.push(pattern);
    if (!isBranch(pattern)) branches.set(pattern.id, []);
  }
  return { leading, branches };
}

export class Scene {
  constructor() {
    this.miners = new Map();
    this.cells = [];
    this.search = "";
    this.drawnLimit = 0;
    this.selectedId = null;
    this.selected = undefined;
  }

  /** A miner keeps its colour and its filter for as long as the page is open. */
  miner(name, kind) {
    if (this.miners.get(name)?.kind !== kind) {
      const look = lookOf(kind);
      const alike = [...this.miners.values()].filter((other) => other.look.colours[0] === look.colours[0]);
      const colour = look.colours[alike.length % look.colours.length];
      const miner = { name, kind, look, colour, shown: true, patterns: [], slides: [] };
      this.rank(miner);
      this.miners.set(name, miner);
    }
    return this.miners.get(name);
  }

  /** The configured miners, which are listed even while they find nothing. A restarted server may have others. */
  expect(miners) {
    for (const name of this.miners.keys()) if (!miners.some((miner) => miner.name === name)) this.miners.delete(name);
    for (const { name, kind } of miners) this.miner(name, kind);
  }

  get shown() {
    return [...this.miners.values()].filter((miner) => miner.shown);
  }

  update(timeline) {
    for (const miner of this.miners.values()) Object.assign(miner, { patterns: [], slides: [] });
    const cells = [];
    for (const item of timeline.standing.values()) {
      if (item.item === "cell") cells.push(item);
      else this.miner(item.miner, item.kind)[item.item === "slide" ? "slides" : "patterns"].push(item);
    }
    this.cells = cells.filter((cell) => this.miners.get(cell.miner)?.shown);
    this.topShare = Math.ceil(10 * this.cells.reduce((top, cell) => Math.max(top, cell.share), 0.1)) / 10;
    for (const miner of this.miners.values()) this.rank(miner);
    this.selected = this.selectedId ? timeline.find(this.selectedId) : undefined;
  }

  rank(miner) {
    const { look } = miner;
    miner.patterns.sort(byRank);
    miner.total = miner.patterns.length;
    miner.heaviest = miner.patterns.reduce((most, pattern) => Math.max(most, weightOf(pattern)), 1);
    const ranked = miner.patterns.filter((pattern) => !isBranch(pattern));
    miner.ranks = new Map(ranked.map((pattern, n) => [pattern.id, n + 1]));
    miner.roads = look.style === "road" ? ranked.filter((pattern) => pattern.rank).length : 0;
    if (this.search) miner.patterns = miner.patterns.filter((pattern) => mentions(pattern, this.search));
    Object.assign(miner, folded(miner.patterns));
    miner.areas = miner.patterns[0]?.geometry?.type.endsWith("Polygon") ?? false;
    const limit = this.drawnLimit || (miner.areas && look.drawn_areas) || look.drawn;
    if (look.apart && !this.drawnLimit) miner.drawn = apart(miner.patterns, limit);
    else miner.drawn = miner.patterns.slice(0, look.style === "arrows" ? Math.min(limit, MOST_ARROWED) : limit);
  }
}

/** A colour some of the way to white. */
export function tint(colour, share) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return `rgb(${channels.map((value) => Math.round(value + (255 - value) * share))})`;
}

/** How a stretch of route looks, by its share of the miner's highest support. The legend shows the same. */
export const routeLook = (colour, share) => ({
  width: 1.6 + 9.4 * share,
  colour: tint(colour, 0.55 * (1 - share) ** 1.5),
});
export const arrowWidth = (share) => 2 + 3.5 * share;
export const cellOpacity = (share) => 0.01 + 0.29 * share;
