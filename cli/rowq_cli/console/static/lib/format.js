// Numbers and times as people read them.

const UNITS_S = { d: 86_400, h: 3_600, m: 60, s: 1 };
const JUST_NOW_S = 5;
const NUMBER = new Intl.NumberFormat("en");
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export const number = NUMBER.format;
export const moment = MOMENT.format;

export function counted(count, thing) {
  return `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
}

/** Format a duration in its two largest units, such as "3d 4h". */
export function duration(seconds) {
  let left = Math.max(0, Math.floor(seconds));
  const parts = [];
  for (const [unit, size] of Object.entries(UNITS_S)) {
    if (left >= size || parts.length)
      parts.push(left >= size && `${Math.floor(left / size)}${unit}`);
    left %= size;
  }
  return parts.slice(0, 2).filter(Boolean).join(" ") || "0s";
}

export function fromNow(epochMs) {
  const aheadS = (epochMs - Date.now()) / 1000;
  if (aheadS < 1 && aheadS > -JUST_NOW_S) return "just now";
  return aheadS >= 1 ? `in ${duration(aheadS)}` : `${duration(-aheadS)} ago`;
}

/** Turn "IN_FLIGHT" into "In flight". */
export function label(name) {
  return name[0].toUpperCase() + name.slice(1).toLowerCase().replace(/_/g, " ");
}

export const listed = (/** @type {string[]} */ items) => new Intl.ListFormat("en").format(items);

export const total = (/** @type {Counts} */ counts) =>
  counts.available + counts.in_flight + counts.delayed;
