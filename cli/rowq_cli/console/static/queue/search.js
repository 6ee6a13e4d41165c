// What a queue's list is showing, which is kept while the user is elsewhere, and how it is read.

import { call } from "../lib/api.js";
import { remembered } from "../lib/cell.js";
import { messageIdIn } from "../lib/router.js";
import { visibleText } from "../lib/text.js";

export const PAGE_SIZE = 50;
// One call reads at most 2,000 messages, and may find nothing in them.
const MAX_CALLS = 10;
const STRAYS = '{"attributes": {"DeadLetterQueueSourceArn": [{"exists": false}]}}';

const BLANK = {
  /** What is in the search box. It becomes `search` when it is submitted. */
  typed: "",
  search: "",
  state: "",
  cause: /** @type {string | null} */ (null),
  /** The id of the message that the user has opened. */
  opened: "",
};

export function viewOf(/** @type {string} */ queue, list = "messages") {
  return remembered(`${list} ${queue}`, BLANK);
}

export function showStrays(/** @type {string} */ queue) {
  viewOf(queue).set({ ...BLANK, typed: STRAYS, search: STRAYS });
}

/** @typedef {Answers["Peek"] & {isCutShort?: boolean}} Listing */

/**
 * Read until the list has `wanted` messages, the queue ends, or enough calls have been spent.
 * @param {{queue: string, selection: Search, state: string | null}} request
 * @param {Listing} listed
 * @param {number} wanted
 * @param {AbortSignal} [signal]
 * @returns {Promise<Listing>}
 */
export async function readOn(request, listed, wanted, signal) {
  const found = new Map(listed.messages.map((message) => [message.id, message]));
  let { token } = listed;
  for (let calls = 0; calls < MAX_CALLS; calls += 1) {
    const page = await call("Peek", { ...request, token }, signal);
    for (const message of page.messages) found.set(message.id, message);
    token = page.token;
    if (!token || found.size >= wanted) return { messages: [...found.values()], token };
  }
  return { messages: [...found.values()], token, isCutShort: true };
}

/** Return the conditions of a search, to follow the word "messages". It is empty without any. */
export function described(/** @type {Search} */ { search, cause }) {
  const text = search.trim();
  const parts = [];
  if (messageIdIn(text)) parts.push(`with the id ${text}`);
  else if (text.startsWith("{")) parts.push(`matching the filter ${text}`);
  else if (text) parts.push(`matching “${text}”`);
  if (cause) parts.push(`with the cause “${cause}”`);
  if (cause === "") parts.push("with no recorded failure");
  return visibleText(parts.join(" and "));
}

export function whereItLooked(/** @type {string} */ search) {
  if (!search.trim()) return "";
  if (!search.trim().startsWith("{")) {
    const field = search.includes("=") ? ", and for a field or an attribute with that value" : "";
    return `Looked for the text in bodies, attributes, ids, groups and last errors${field}.`;
  }
  const isForText = /"body"\s*:\s*\[/.test(search);
  return isForText
    ? "That rule matches only bodies that are not JSON. Plain text searches all."
    : "";
}
