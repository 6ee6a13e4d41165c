// The URL's fragment names the page.

import { useEffect, useLayoutEffect } from "../vendor/hooks.js";
import { Cell } from "./cell.js";

const MESSAGE_ID = /^[0-9a-f]{8}-[0-9a-f]{4}-[78][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$/i;

const parts = () => (location.hash.startsWith("#/") ? location.hash.slice(2).split("/") : []);

/** The parts of the path, such as ["queues", "jobs", "settings"]. */
export const route = new Cell(parts());

/** @type {Map<string, number>} */
const scrolled = new Map();
history.scrollRestoration = "manual";

addEventListener("hashchange", () => {
  // A ticket is redeemed when the page loads.
  if (location.hash.startsWith("#ticket=")) location.reload();
  scrolled.set(route.value.join("/"), scrollY);
  route.set(parts());
});

export const queueLink = (name, tab = "") => `#/queues/${name}${tab && `/${tab}`}`;
export const topicLink = (name) => `#/topics/${name}`;
export const messageLink = (id, queue = "") => `#/messages/${id}${queue && `/${queue}`}`;

export function go(/** @type {string} */ link) {
  location.hash = link;
}

/** A hook that names the tab, and returns to where the user had scrolled on this page. */
export function usePage(/** @type {string} */ title) {
  useEffect(() => {
    document.title = `${title} · rowq`;
  }, [title]);
  useLayoutEffect(() => {
    document.querySelector("main")?.focus({ preventScroll: true });
    scrollTo(0, scrolled.get(route.value.join("/")) ?? 0);
  }, []);
}

/** Return the name in a queue's URL or ARN. Any other text is only trimmed. */
export function nameIn(/** @type {string} */ pasted) {
  const text = pasted.trim().replace(/^(["'`])(.*)\1$/, "$2");
  const isAddress = /^(arn:|https?:\/\/)/.test(text);
  return (isAddress && text.match(/[:/]([\w.-]+)\/?(\?.*)?$/)?.[1]) || text;
}

export function messageIdIn(/** @type {string} */ pasted) {
  const text = pasted.trim();
  return MESSAGE_ID.test(text) ? text.toLowerCase() : null;
}

/** Return the page for a pasted message id, queue URL or ARN. */
export function linkFor(/** @type {string} */ pasted) {
  const [section, queue] = route.value;
  const id = messageIdIn(nameIn(pasted));
  if (id) return messageLink(id, section === "queues" ? queue : "");
  if (/^\W*arn:[\w-]+:sns:/.test(pasted)) return topicLink(nameIn(pasted));
  const isQueue = /^\W*(arn:[\w-]+:sqs:|https?:\/\/\S+\/\d{12}\/)\S+\s*$/.test(pasted);
  return isQueue ? queueLink(nameIn(pasted)) : null;
}
