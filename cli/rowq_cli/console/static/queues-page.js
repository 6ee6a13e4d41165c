// The list of queues. Rows are created as the user scrolls, and only visible ones are counted.

import { call } from "./api.js";
import { badges, count, hasDeadLetters, known, oldest } from "./counts.js";
import { fill, h, input, queueLink } from "./dom.js";
import { counted, number } from "./format.js";
import { blank, failed, freshness } from "./notices.js";
import { plot } from "./plot.js";
import { poll } from "./polling.js";

const ROWS_AT_ONCE = 100;
const NAMES_FOR_MS = 10_000;
const FRESH_FOR_MS = 5_000;
// Counting waits briefly, so that rows passed while scrolling or typing cost nothing.
const SETTLE_MS = 120;
const HEADINGS = ["Queue", "Available", "In flight", "Delayed", "Oldest", "Depth"];

export function queuesPage(signal) {
  let names, namesMs, matching, settling;
  const onScreen = new Set();
  const rows = h("tbody");
  const headings = h(
    "tr",
    HEADINGS.map((text) => h("th", { scope: "col" }, text)),
  );
  const table = h("table.queues", h("thead", headings), rows);
  const [banner, total] = [h("div"), h("span.muted")];
  const card = h("div.card", blank("Loading…"));
  const search = input({
    type: "search",
    placeholder: "Find a queue",
    "aria-label": "Find a queue",
    "data-key": "/",
    oninput: () => names && list(),
    onkeydown: ({ key }) => key === "Enter" && rows.querySelector("a")?.click(),
  });

  const watcher = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) {
      onScreen[isIntersecting && target.isConnected ? "add" : "delete"](target);
    }
    if (onScreen.has(rows.lastChild)) addRows(ROWS_AT_ONCE);
    clearTimeout(settling);
    if ([...onScreen].some(isStale)) settling = setTimeout(lookNow, SETTLE_MS);
  });
  signal.addEventListener("abort", () => watcher.disconnect());

  function list(atLeast = 0) {
    const wanted = search.value.trim().toLowerCase();
    const focused = document.activeElement.closest(".row")?.dataset.name;
    matching = names.filter((name) => name.toLowerCase().includes(wanted));
    total.textContent =
      (wanted && `${number(matching.length)} of `) + counted(names.length, "queue");
    watcher.disconnect();
    onScreen.clear();
    fill(rows);
    addRows(Math.max(atLeast, ROWS_AT_ONCE));
    if (matching.length) fill(card, table);
    else if (names.length) fill(card, blank("No queue matches", `No name contains “${wanted}”.`));
    else fill(card, blank("No queues yet", "Make one with ", h("code", "rowq create jobs"), "."));
    rows.children[matching.indexOf(focused)]?.querySelector("a").focus({ preventScroll: true });
  }

  function addRows(more) {
    for (const name of matching.slice(rows.children.length, rows.children.length + more)) {
      const title = h("th", { scope: "row" }, queueLink(name, { "data-row": true }), h("span"));
      const row = h(
        "tr.row",
        { "data-name": name },
        title,
        HEADINGS.slice(1).map(() => h("td")),
      );
      rows.append(row);
      draw(row);
      watcher.observe(row);
    }
  }

  async function look() {
    if (!names?.length || Date.now() - namesMs > NAMES_FOR_MS) {
      const before = names?.join();
      [names, namesMs] = [await call("Queues", {}, signal), Date.now()];
      if (names.join() !== before) list(rows.children.length);
    }
    if (onScreen.size)
      await count(
        [...onScreen].map((row) => row.dataset.name),
        signal,
      );
    onScreen.forEach(draw);
    freshness(banner);
  }

  const onError = (error) => (names ? freshness(banner, error) : fill(card, failed(error)));
  const lookNow = poll(look, { signal, onError });
  return [h("header.heading", h("h1", "Queues"), total, h("div.actions", search)), banner, card];
}

function isStale(row) {
  return !(known.get(row.dataset.name)?.countedMs > Date.now() - FRESH_FOR_MS);
}

function draw(row) {
  const queue = known.get(row.dataset.name);
  if (!queue) return;
  const [title, ...cells] = row.children;
  const figure = (value) => h(value ? "span" : "span.zero", number(value));
  const contents = queue.error
    ? []
    : [
        ...[queue.available, queue.in_flight, queue.delayed].map(figure),
        h("span.muted", oldest(queue)),
        plot(queue.history),
      ];
  cells.forEach((cell, index) => fill(cell, contents[index]));
  const why = queue.error?.kind === "QueueNotFound" ? "Deleted" : "Not allowed";
  fill(
    title.lastChild,
    queue.error ? h("span.badge", { title: queue.error.text }, why) : badges(queue),
  );
  row.classList.toggle("alarming", hasDeadLetters(queue));
}
