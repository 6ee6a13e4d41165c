// Text of any length. It is shown a part at a time, because laying out a megabyte takes seconds.

import { number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { coloured, indented, visible } from "../lib/text.js";
import { useMemo, useState } from "../vendor/hooks.js";
import { Button } from "./controls.js";

const STEP = 10_000;

/** @param {{text: string, label: string, asJson?: boolean, first?: number}} props */
export function LongText({ text, label, asJson = false, first = STEP }) {
  const [limit, setLimit] = useState(first);
  const { content, isCut } = useMemo(() => {
    const whole = asJson ? indented(text, limit) : text;
    // Half of a surrogate pair would show as a replacement character.
    const part = whole.slice(0, limit).replace(/[\ud800-\udbff]$/, "");
    return { content: asJson ? coloured(part) : visible(part), isCut: whole.length > limit };
  }, [text, asJson, limit]);
  const more = html`<p class="cut">
    <small>Only the first ${number(limit)} characters are shown.</small>
    <${Button} kind="quiet" onClick=${() => setLimit(limit + STEP)}>Show more<//>
  </p>`;
  return html`<pre tabindex="0" role="group" aria-label=${label}>${content}</pre>${isCut && more}`;
}
