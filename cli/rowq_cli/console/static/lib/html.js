// Templates make elements and never markup, so whatever is put into one stays text.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export const html = htm.bind(h);

/** Join the names of the classes whose conditions hold. */
export function classes(/** @type {unknown[]} */ ...names) {
  return names.filter(Boolean).join(" ");
}
