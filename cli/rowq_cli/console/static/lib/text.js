// A message's text, made readable without being changed.

import { html } from "./html.js";

// Characters that show as nothing, or reorder their neighbours. Joiners are part of many scripts.
const HIDDEN = /((?:(?![\t\n]|\u200c|\u200d)[\p{Cc}\p{Cf}])+)/u;
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")|[[{]\s*[\]}]|[[\]{},:]|[^\s[\]{},:"]+/g;
// The text may be cut in the middle of a string.
const COLOURED = /("[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$))(:)?|([^\s[\]{},:"]+)|[^"\w-]+/gs;
const MAX_INDENT = 24;

/** Return the text with its invisible characters as escapes. */
export function visible(/** @type {string} */ text) {
  const parts = text.split(HIDDEN);
  return parts.map((part, at) =>
    at % 2 ? html`<span class="escape">${escaped(part)}</span>` : part,
  );
}

/** The same as plain text, for quoting in a sentence or a label. */
export function visibleText(/** @type {string} */ text) {
  return text.replace(new RegExp(HIDDEN, "gu"), escaped);
}

export function isJson(/** @type {string} */ text) {
  try {
    return JSON.parse(text) instanceof Object;
  } catch {
    return false;
  }
}

/**
 * Indent JSON, and stop soon after `limit` characters.
 * It works on the text, because parsing would round long numbers and drop repeated keys.
 */
export function indented(/** @type {string} */ json, /** @type {number} */ limit) {
  let [text, depth] = ["", 0];
  const newLine = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  for (const [token, string] of json.matchAll(TOKEN)) {
    if (text.length > limit) break;
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (string) text += string;
    else if (token === ":") text += ": ";
    else if ("{[,".includes(token)) text += token + newLine();
    else if ("}]".includes(token)) text += newLine() + token;
    else text += token.replace(/\s/g, "");
  }
  return text;
}

export function coloured(/** @type {string} */ json) {
  return [...json.matchAll(COLOURED)].map(([token, string, colon, literal]) => {
    if (string)
      return html`<span class=${colon ? "key" : "string"}>${visible(string)}</span>${colon}`;
    return literal ? html`<span class="literal">${literal}</span>` : token;
  });
}

function escaped(/** @type {string} */ run) {
  const spelled = (each) => (each === "\r" ? "\\r" : `\\u{${each.codePointAt(0).toString(16)}}`);
  return run.replace(/./gsu, spelled);
}
