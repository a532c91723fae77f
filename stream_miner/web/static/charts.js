// Small charts of a value over time.
import { drawing } from "./dom.js";

/** The outline of values that each hold from their time to the next, in a box of this size. */
export function stairs(timesMs, values, { fromMs, toMs, top, width, height }) {
  const x = (ms) => ((width * (ms - fromMs)) / Math.max(toMs - fromMs, 1)).toFixed(1);
  const y = (value) => (height * (1 - value / Math.max(top, 1))).toFixed(1);
  const turns = values.map((value, n) => (n && value === values[n - 1] ? "" : `H${x(timesMs[n])}V${y(value)}`));
  const line = `M${x(timesMs[0])} ${y(values[0])}${turns.join("")}H${x(timesMs.at(-1))}`;
  return { line, area: `${line}V${height}H${x(timesMs[0])}Z`, x, y };
}

export const chartText = (x, y, anchor, text) => drawing("text", { x, y, "text-anchor": anchor }, text);
