// Keyboard shortcuts. `data-key` gives an element a shortcut, and `data-row` marks a list's rows.

import { html } from "../lib/html.js";
import { go, linkFor } from "../lib/router.js";
import { Button, Facts } from "./controls.js";
import { closeDialog, dialog, Modal } from "./dialog.js";

const STEPS = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };
const TYPED_INTO = "input:not([type=checkbox], [type=radio]), textarea, select";
/** @type {[string[], string][]} */
const HELP = [
  [["/"], "Search"],
  [["j", "k"], "Next and previous row. The arrows do the same in a list."],
  [["x"], "Select the message"],
  [["a"], "Select all that are listed"],
  [["r"], "Redrive or move the selected messages"],
  [["s"], "Send a message"],
  [["."], "Refresh the messages"],
  [["q"], "All queues"],
  [["Ctrl", "Enter"], "Submit a form or a dialog"],
  [["Ctrl", "V"], "Go to a message id, a queue URL or an ARN, from any page"],
  [["Esc"], "Leave the search box, or a dialog"],
];

export function onKey(/** @type {KeyboardEvent} */ event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || dialog.value) return;
  if (!(target instanceof HTMLElement)) return;
  if (target.matches(TYPED_INTO)) {
    if (key === "Escape") target.blur();
    else if (key === "ArrowDown" && target.matches("[type=search]")) step(1);
    else return;
  } else if (Object.hasOwn(STEPS, key) && (key.length === 1 || target.closest(".row"))) {
    step(STEPS[key]);
  } else {
    // Every row offers the same keys, and the row with the focus need not be the open one.
    const offered = [target.closest(".row"), document.querySelector(".row.current"), document]
      .map((within) => within?.querySelector(`[data-key="${CSS.escape(key)}"]`))
      .find(Boolean);
    if (!(offered instanceof HTMLElement)) return;
    if (offered.matches("[type=search]")) offered.focus();
    else offered.click();
  }
  event.preventDefault();
}

export function onPaste(/** @type {ClipboardEvent} */ event) {
  if (dialog.value || document.activeElement?.matches(TYPED_INTO)) return;
  const link = linkFor(event.clipboardData?.getData("text") ?? "");
  if (link) go(link);
}

export function Shortcuts() {
  const facts = HELP.map(([keys, meaning]) => [
    keys.map((key) => html`<kbd>${key}</kbd>`),
    meaning,
  ]);
  return html`<${Modal} title="Keyboard shortcuts">
    <${Facts} facts=${facts} />
    <footer><${Button} onClick=${closeDialog}>Close<//></footer>
  <//>`;
}

function step(/** @type {number} */ by) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-row]")]);
  const at = rows.findIndex((row) => row.closest(".row")?.contains(document.activeElement));
  const start = rows.find((row) => row.ariaCurrent === "true") ?? rows[0];
  (at < 0 ? start : rows[at + by])?.focus();
}
