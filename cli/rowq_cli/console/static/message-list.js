// A queue's messages: searching, paging and selecting. Peeking does not lease them.

import { call } from "./api.js";
import { button, fill, h, input } from "./dom.js";
import { counted, fromNow, label, number } from "./format.js";
import { messageDetail, stateBadge } from "./message-detail.js";
import { blank, failed, problem } from "./notices.js";
import { openRedrive } from "./redrive.js";
import { visible } from "./text.js";

const STATES = ["AVAILABLE", "IN_FLIGHT", "DELAYED", "BACKING_OFF"];
// A page can be short or empty without being the last, so loading continues until it has this many
// messages. The number of pages is limited too, because a filter pays for each message it skips.
const ENOUGH_MESSAGES = 25;
const MAX_PAGES = 10;
const PREVIEW_CHARACTERS = 160;

export function messageList(queue, signal, { onChange, onRedrive }) {
  const listed = new Map();
  // `filter` is the pattern built from `search`. It is undefined until the server has responded.
  let state, search, filter, token, current, loading, isDeadLetterQueue;

  const [rows, detail] = [h("ul.rows", { onchange: drawToolbar }), h("aside.detail")];
  const [ending, summary] = [h("div.ending"), h("span.muted", { role: "status" })];
  const pickAll = h("input", {
    type: "checkbox",
    "aria-label": "Pick all that are listed",
    "data-key": "a",
    onchange: () => pickEvery(pickAll.checked),
  });
  const redrive = button("", startRedrive, { kind: "primary", key: "r" });
  const searchBox = input({
    type: "search",
    placeholder: "Message id, order.status=failed, or a JSON filter",
    "aria-label": "Search messages",
    "data-key": "/",
    onkeydown: ({ key }) => key === "Enter" && refresh(),
    oninput: () => searchBox.value === "" && refresh(),
  });
  const states = h(
    "div.segments",
    { role: "radiogroup", "aria-label": "State", onchange: refresh },
    ["", ...STATES].map((value) =>
      h(
        "label",
        h("input", { type: "radio", name: "state", value, checked: !value }),
        label(value || "all"),
      ),
    ),
  );
  const element = h(
    "section",
    h("div.toolbar", states, searchBox, button("Refresh", refresh, { key: "." })),
    h(
      "div.card.messages",
      h("div.listing", h("header", pickAll, summary, redrive), h("div.scroller", rows, ending)),
      detail,
    ),
  );

  function refresh() {
    state = states.querySelector(":checked").value || null;
    search = searchBox.value.trim();
    filter = token = current = undefined;
    listed.clear();
    fill(rows);
    fill(detail);
    drawToolbar();
    load();
  }

  async function load() {
    loading?.abort();
    loading = new AbortController();
    const stop = AbortSignal.any([signal, loading.signal]);
    const before = listed.size;
    const hadFocus = ending.contains(document.activeElement);
    fill(ending, h("p.muted", "Looking…"));
    try {
      for (let pages = 0; pages < MAX_PAGES && listed.size < before + ENOUGH_MESSAGES; pages++) {
        const page = await call("Peek", { queue, state, search, token }, stop);
        ({ filter, token } = page);
        page.messages.forEach(add);
        drawToolbar();
        if (!token) break;
      }
      drawEnding();
    } catch (error) {
      if (stop.aborted) return;
      const again = error.kind === "Unavailable" && button("Try again", load);
      fill(ending, listed.size ? [problem(error), again] : failed(error, again));
    }
    if (hadFocus) (rows.children[before] ?? ending).querySelector("button")?.focus();
  }

  function add(message) {
    // Pages are not a snapshot, so a message can appear on two of them.
    if (listed.has(message.id)) return;
    const box = h("input", { type: "checkbox", "aria-label": `Pick ${message.id}`, tabindex: -1 });
    const opener = h(
      "button",
      { "data-row": true, tabindex: -1, onfocus: () => show(entry), onclick: () => show(entry) },
      h("span.mono.clip", visible(message.body.slice(0, PREVIEW_CHARACTERS))),
      h(
        "small",
        stateBadge(message),
        h("span", `sent ${fromNow(message.sent_ms)}`),
        message.receive_count > 0 && h("span", counted(message.receive_count, "receive")),
        message.group_id && h("span.clip", `group ${message.group_id}`),
      ),
    );
    const entry = { message, box, opener, row: h("li.row", box, opener) };
    listed.set(message.id, entry);
    rows.append(entry.row);
    if (!current) show(entry);
  }

  function show(entry) {
    if (entry === current) return;
    if (current) markCurrent(current, false);
    current = entry;
    if (entry) markCurrent(entry, true);
    fill(detail, entry && messageDetail(queue, entry.message, () => remove(entry)));
    detail.scrollTop = 0;
  }

  function remove({ message, row }) {
    const neighbour = [...listed.values()].find(
      (each) => each.row === (row.nextSibling ?? row.previousSibling),
    );
    listed.delete(message.id);
    row.remove();
    show(neighbour);
    drawToolbar();
    drawEnding();
    onChange();
  }

  function picked() {
    return [...listed.keys()].filter((id) => listed.get(id).box.checked);
  }

  function startRedrive() {
    const ids = picked().length ? picked() : isBeyondFilters() ? [...listed.keys()] : null;
    openRedrive(queue, ids ? { ids } : { filter }, (task) => {
      pickEvery(false);
      onRedrive(task, ids?.length);
    });
  }

  // A redrive must move only what the search matched, and a filter cannot select by state.
  function isBeyondFilters() {
    return Boolean(state || (search && !filter));
  }

  function pickEvery(checked) {
    for (const { box } of listed.values()) box.checked = checked;
    drawToolbar();
  }

  function drawToolbar() {
    const count = picked().length;
    const redrivable =
      isDeadLetterQueue || [...listed.values()].some(({ message }) => message.source);
    element.classList.toggle("redrivable", redrivable);
    pickAll.hidden = redrive.hidden = !redrivable || !listed.size;
    pickAll.checked = count > 0 && count === listed.size;
    pickAll.indeterminate = count > 0 && count < listed.size;
    const unpicked = isBeyondFilters() ? "listed" : filter ? "all that match" : "all";
    redrive.textContent = count ? `Redrive ${number(count)} picked` : `Redrive ${unpicked}`;
    summary.textContent = token ? `First ${number(listed.size)}` : counted(listed.size, "message");
  }

  function drawEnding() {
    const more = token && button(search || !listed.size ? "Keep looking" : "Show more", load);
    if (listed.size) fill(ending, more);
    else if (token)
      fill(ending, blank("Nothing so far", "Part of the queue has been searched."), more);
    else if (search)
      fill(ending, blank("No message matches", "It may have been deleted or moved."));
    else if (state) fill(ending, blank(`No message is ${label(state).toLowerCase()}`));
    else fill(ending, blank("The queue is empty", "Press ", h("kbd", "s"), " to send a message."));
  }

  function offerRedrive(offered) {
    if (offered === isDeadLetterQueue) return;
    isDeadLetterQueue = offered;
    drawToolbar();
  }

  refresh();
  return { element, refresh, offerRedrive };
}

// Only the current row is in the tab order, and `x` selects it.
function markCurrent({ row, box, opener }, isCurrent) {
  row.ariaCurrent = isCurrent;
  box.tabIndex = opener.tabIndex = isCurrent ? 0 : -1;
  box.dataset.key = isCurrent ? "x" : "";
}
