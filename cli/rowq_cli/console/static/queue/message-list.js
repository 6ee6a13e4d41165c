// A list of messages beside the one that is open, and the actions on those that are selected.

import { Blank, Button, Loaded, Time } from "../components/controls.js";
import { openDialog } from "../components/dialog.js";
import { TASK_WORDS } from "../components/notices.js";
import { Failure } from "../lib/api.js";
import { remembered } from "../lib/cell.js";
import { counted, label, number } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { announce, useResource } from "../lib/polling.js";
import { messageIdIn } from "../lib/router.js";
import { denial } from "../lib/service.js";
import { visible } from "../lib/text.js";
import { Follow } from "../pages/find.js";
import { useState } from "../vendor/hooks.js";
import { MessageDetail, State } from "./message-detail.js";
import { described, PAGE_SIZE, readOn, whereItLooked } from "./search.js";
import { TASK_ACTIONS, TaskDialog } from "./task-dialog.js";

const MAX_SELECTED = 500;

/**
 * @typedef {import("./search.js").Listing} Listing
 * @typedef {Parameters<typeof readOn>[0]} Request
 * @typedef {ReturnType<typeof import("./search.js").viewOf>} View
 */

const selectedIn = (queue) => remembered(`selected ${queue}`, /** @type {string[]} */ ([]));

/** The first page is read again after any change. Further pages are added to it on request. */
function useListing(/** @type {Request} */ request) {
  const first = useResource(request, (signal) =>
    readOn(request, { messages: [], token: null }, PAGE_SIZE, signal),
  );
  const [added, setAdded] = useState(
    /** @type {{to?: Listing, data?: Listing, error?: Failure, isBusy?: boolean}} */ ({}),
  );
  const extra = added.to === first.data ? added : {};
  const data = extra.data ?? first.data;

  async function more() {
    if (!data) return;
    const kept = { to: first.data, data };
    setAdded({ ...kept, isBusy: true });
    try {
      setAdded({ ...kept, data: await readOn(request, data, data.messages.length + PAGE_SIZE) });
    } catch (error) {
      setAdded({ ...kept, error: Failure.of(error) });
    }
  }
  return { ...first, data, error: first.error ?? extra.error, more, isBusy: extra.isBusy };
}

/**
 * With `kind`, which is the task that moves them, messages can be selected.
 * @param {{request: Request, view: View, details: Details, kind?: TaskKind,
 *   onRefresh?: () => void}} props
 */
export function MessageList({
  request,
  view,
  details,
  kind,
  onRefresh = () => announce("change"),
}) {
  const listing = useListing(request);
  const { queue, selection } = request;
  const { opened } = view.use();
  const messages = listing.data?.messages ?? [];
  const current = opened || messages[0]?.id;
  const open = (/** @type {string} */ id) => view.set({ ...view.value, opened: id });
  const conditions = described(selection);

  function back() {
    open("");
    requestAnimationFrame(() => document.getElementById(`row-${current}`)?.focus());
  }
  function rows(/** @type {Listing} */ { token, isCutShort }) {
    const id = messageIdIn(selection.search);
    if (id && !messages.length) {
      const asText = () => view.set({ ...view.value, typed: `"${id}"`, search: `"${id}"` });
      return html`<${Follow} id=${id} from=${queue} />
        <div class="more"><${Button} onClick=${asText}>Search for it as text instead<//></div>`;
    }
    const row = (message) => html`<${Row} key=${message.id} queue=${queue} message=${message}
      isCurrent=${message.id === current} canSelect=${Boolean(kind)} onOpen=${open} />`;
    return html`
      ${
        messages.length
          ? html`<ul>${messages.map(row)}</ul>`
          : html`<${Nothing} isOver=${!token} ...${request} />`
      }
      ${
        token &&
        html`<div class="more"><${Button} busy=${listing.isBusy} onClick=${listing.more}>
          ${isCutShort ? "Keep looking" : "Show more"}<//></div>`
      }`;
  }
  const clear = () => view.set({ ...view.value, typed: "", search: "", cause: null, opened: "" });
  const count = `${listing.data?.token ? "First " : ""}${counted(messages.length, "message")}`;
  return html`<div
    class=${classes("card browser", opened && "has-opened", !messages.length && "is-empty")}>
    <header>
      ${
        kind &&
        html`<${Selected} queue=${queue} details=${details} kind=${kind} messages=${messages} />`
      }
      <small class="summary">
        ${
          listing.loadedMs &&
          html`${count}${conditions && ` ${conditions}`}, read <${Time} ms=${listing.loadedMs} />`
        }
      </small>
      ${conditions && html`<${Button} kind="quiet" onClick=${clear}>Clear search<//>`}
      <${Button} kind="quiet" shortcut="." busy=${listing.isLoading} onClick=${onRefresh}>
        Refresh
      <//>
    </header>
    <section class="list" aria-label="Messages">
      <${Loaded} resource=${listing} what="the messages">${rows}<//>
    </section>
    ${
      messages.length > 0 &&
      html`<${MessageDetail} key=${current} queue=${queue} id=${current} details=${details}
        onBack=${back} isOpened=${Boolean(opened)} />`
    }
  </div>`;
}

function Nothing(/** @type {Request & {isOver: boolean}} */ { queue, selection, state, isOver }) {
  const conditions = described(selection);
  const which = state ? `${label(state).toLowerCase()} message` : "message";
  if (!conditions && !state && isOver) return html`<${Blank} title="The queue is empty" />`;
  const where = isOver ? queue : `The part of ${queue} that has been read`;
  const period = selection.since_ms !== undefined && " in this period";
  return html`<${Blank} title=${isOver ? "Nothing found" : "Nothing found yet"}>
    <p>
      ${where} has no ${which}${period}
      ${conditions && ` ${conditions}`}.</p>
    <p>${whereItLooked(selection.search)}</p><//>`;
}

/** These buttons only ever act on the selection, which changes only when the user changes it. */
function Selected({ queue, details, kind, messages }) {
  const cell = selectedIn(queue);
  const ids = cell.use();
  const listed = messages.map(({ id }) => id);
  const unlisted = ids.filter((id) => !listed.includes(id));
  const isAll = listed.length > 0 && ids.length - unlisted.length === listed.length;
  const toggleAll = () => cell.set(isAll ? unlisted : [...unlisted, ...listed]);
  const limit =
    ids.length > MAX_SELECTED ? `Select at most ${MAX_SELECTED}, or use a search.` : undefined;

  function action(/** @type {TaskKind} */ each, shortcut = "") {
    const onStarted = () => cell.set(cell.value.filter((id) => !ids.includes(id)));
    const dialog = html`<${TaskDialog} queue=${queue} kind=${each} which=${ids}
      onStarted=${onStarted} />`;
    const denied =
      denial(details, TASK_ACTIONS[each]) ?? (ids.length ? limit : "Select messages first.");
    return html`<${Button} kind=${shortcut && ids.length ? "primary" : "plain"} denied=${denied}
      shortcut=${shortcut || undefined} onClick=${() => openDialog(dialog)}>
      ${TASK_WORDS[each].verb} selected
    <//>`;
  }
  return html`
    <label class="check"><input type="checkbox" data-key="a" aria-label="Select all that are listed"
      checked=${isAll} indeterminate=${!isAll && unlisted.length < ids.length}
      onChange=${toggleAll} /></label>
    ${action(kind, "r")}${action("CANCEL")}
    ${
      ids.length > 0 &&
      html`<span class="count">${number(ids.length)} selected
          ${unlisted.length > 0 && ` (${number(unlisted.length)} not listed)`}</span>
        <${Button} kind="quiet" onClick=${() => cell.set([])}>Deselect<//>`
    }`;
}

/**
 * @param {{queue: string, message: ListedMessage, isCurrent: boolean, canSelect: boolean,
 *   onOpen: (id: string) => void}} props
 */
function Row({ queue, message, isCurrent, canSelect, onOpen }) {
  const cell = selectedIn(queue);
  const { id, preview, date_of, date_ms, receive_count, group_id, cause } = message;
  const isSelected = cell.use().includes(id);
  const toggle = () =>
    cell.set(isSelected ? cell.value.filter((each) => each !== id) : [...cell.value, id]);
  // On a narrow screen an open message replaces the list, so there the focus alone opens nothing.
  const onFocus = () => matchMedia("(width >= 900px)").matches && onOpen(id);
  const checkbox = html`<label class="check"><input type="checkbox" aria-label=${`Select ${id}`}
    data-key="x" checked=${isSelected} onChange=${toggle} /></label>`;
  return html`<li class=${classes("row", isCurrent && "current")}>
    ${canSelect && checkbox}
    <button data-row id=${`row-${id}`} aria-current=${isCurrent} onFocus=${onFocus}
      onClick=${() => onOpen(id)}>
      <span class="mono clip">${visible(preview)}</span>
      <span class="about">
        <${State} message=${message} />
        <small>${date_of} <${Time} ms=${date_ms} /></small>
        ${receive_count > 0 && html`<small>${counted(receive_count, "receive")}</small>`}
        ${group_id && html`<small class="clip">group ${group_id}</small>`}
      </span>
      ${cause && html`<span class="clip why">${visible(cause)}</span>`}
    </button>
  </li>`;
}
