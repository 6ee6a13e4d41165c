// A message's text, made readable without being changed.

import { h } from "./dom.js";

// Characters that show as nothing, or reorder their neighbours. Joiners are part of many scripts.
const HIDDEN = /((?:(?![\t\n\u200c\u200d])[\p{Cc}\p{Cf}])+)/u;
const TOKEN = /("(?:[^"\\]+|\\.)*")(\s*:)?|[[{]\s*[\]}]|[[\]{},]|[^\s[\]{},"]+/g;
// With more pieces than this, a browser would take seconds to lay them out.
const MAX_COLOURED = 20_000;
const MAX_INDENTED = 100_000;
const MAX_INDENT = 24;

export function visible(text) {
  const parts = text.split(HIDDEN).map((part, at) => (at % 2 ? escaped(part) : part));
  if (parts.length > MAX_COLOURED) return parts.join("");
  return parts.map((part, at) => (at % 2 ? h("span.escape", part) : part));
}

/**
 * Return the JSON indented and coloured, or null if it is too long or not an object or array.
 * It works on the text, because parsing would round long numbers and drop repeated keys.
 */
export function readableJson(text) {
  try {
    if (!(JSON.parse(text) instanceof Object)) return null;
  } catch {
    return null;
  }
  const pieces = [];
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  for (const [token, string, colon] of text.matchAll(TOKEN)) {
    if (pieces.length > MAX_INDENTED) return null;
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (colon) pieces.push([string, "key"], [": "]);
    else if (string) pieces.push([string, "string"]);
    else if ("{[,".includes(token)) pieces.push([token + newLine()]);
    else if ("}]".includes(token)) pieces.push([newLine() + token]);
    else pieces.push([token.replace(/\s/g, ""), "literal"]);
  }
  if (pieces.length > MAX_COLOURED) return visible(pieces.map(([piece]) => piece).join(""));
  return pieces.map(([piece, kind]) => (kind ? h(`span.${kind}`, visible(piece)) : piece));
}

function escaped(run) {
  const escape = (each) => (each === "\r" ? "\\r" : `\\u{${each.codePointAt(0).toString(16)}}`);
  return run.replace(/./gsu, escape);
}
