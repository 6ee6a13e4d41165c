// Keyboard shortcuts. `data-key` gives an element a shortcut, and `data-row` marks a list's rows.

import { openDialog } from "./dialog.js";
import { facts, h } from "./dom.js";

const STEPS = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };
const HELP = [
  [["/"], "Search"],
  [["j", "k"], "Next and previous row. The arrows do the same in a list."],
  [["Enter"], "Open the queue"],
  [["x"], "Pick the message"],
  [["a"], "Pick all that are listed"],
  [["r"], "Redrive"],
  [["s"], "Send a message"],
  [["."], "Refresh the messages"],
  [["q"], "All queues"],
  [["Esc"], "Leave the search box, or a dialog"],
];

export function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  if (target.matches("input:not([type=checkbox], [type=radio]), textarea")) {
    if (key === "Escape") target.blur();
    else if (key === "ArrowDown" && target.type === "search") step(1);
    else return;
  } else if (Object.hasOwn(STEPS, key) && (key.length === 1 || target.closest(".row"))) {
    step(STEPS[key]);
  } else {
    const offered = document.querySelector(`[data-key="${CSS.escape(key)}"]:not([hidden])`);
    if (!offered) return;
    if (offered.type === "search") offered.focus();
    else offered.click();
  }
  event.preventDefault();
}

export function showKeys() {
  const content = facts(HELP.map(([keys, meaning]) => [keys.map((key) => h("kbd", key)), meaning]));
  openDialog({ title: "Keys", content });
}

function step(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const focused = document.activeElement.closest(".row")?.querySelector("[data-row]");
  const next = focused ? rows[rows.indexOf(focused) + by] : rows.find((row) => row.tabIndex === 0);
  next?.focus();
}
