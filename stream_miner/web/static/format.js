// Numbers and times as people read them. Times are in the configuration's zone.

const numbers = new Intl.NumberFormat("en-GB");
const briefNumbers = new Intl.NumberFormat("en", { notation: "compact" });
let formats = {};

export function useZone(zone) {
  const make = (options) => new Intl.DateTimeFormat("en-GB", { ...options, timeZone: zone });
  try {
    const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    formats = {
      zone,
      minute: make(time),
      second: make({ ...time, second: "2-digit" }),
      day: make({ day: "numeric", month: "short" }),
      date: make({ weekday: "short", day: "numeric", month: "short", year: "numeric" }),
    };
  } catch {
    useZone("UTC"); // the browser's list of zones may be older than the server's
  }
}
useZone("UTC");

export const zoneName = () =>
  formats.zone === "UTC" ? "UTC" : `${formats.zone.split("/").at(-1).replaceAll("_", " ")} time`;
export const count = (number) => numbers.format(number);
export const brief = (number) => briefNumbers.format(number);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
export const distance = (metres) =>
  metres < 995 ? `${10 * Math.round(metres / 10)} m` : `${(metres / 1000).toFixed(1)} km`;
export const clockTime = (ms) => (ms % 60_000 ? formats.second : formats.minute).format(ms);
export const fullTime = (ms) => `${formats.date.format(ms).replace(",", "")}, ${clockTime(ms)}`;

/** With its day only if that is not the day of `otherMs`. */
export const timeBeside = (ms, otherMs) =>
  formats.date.format(ms) === formats.date.format(otherMs)
    ? clockTime(ms)
    : `${formats.day.format(ms)} ${clockTime(ms)}`;

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 2880) return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return `${Math.round(minutes / 1440)} days`;
}
