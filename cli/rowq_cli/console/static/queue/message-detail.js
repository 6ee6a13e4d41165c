// One message, wherever it is now: its history, its attributes and its body.

import {
  Badge,
  Button,
  CopyButton,
  Facts,
  Loaded,
  QueueLink,
  Time,
} from "../components/controls.js";
import { Confirm, openDialog } from "../components/dialog.js";
import { LongText } from "../components/long-text.js";
import { call } from "../lib/api.js";
import { counted, label } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { useResource } from "../lib/polling.js";
import { go, messageLink, queueLink } from "../lib/router.js";
import { denial } from "../lib/service.js";
import { isJson, visible } from "../lib/text.js";
import { useEffect, useMemo, useRef, useState } from "../vendor/hooks.js";
import { viewOf } from "./search.js";

const SHORT_CHARACTERS = 200;
const TONES = { AVAILABLE: "good", IN_FLIGHT: "warn", DELAYED: "info", BACKING_OFF: "bad" };
const OUTCOMES = { DELETED: "Processed", CANCELLED: "Deleted", DEAD_LETTERED: "Dead-lettered" };
const EVENTS = {
  SENT: ["Sent", ""],
  DEAD_LETTERED: ["Moved to the dead-letter queue", "bad"],
  REDRIVEN: ["Moved to", "info"],
  REPLAYED: ["A copy was replayed to", "info"],
  DELETED: ["Processed and deleted", "good"],
  PURGED: ["Deleted by a purge", "warn"],
  CANCELLED: ["Deleted without being processed", "warn"],
  EXPIRED: ["Expired", "warn"],
};

export function State(/** @type {{message: ListedMessage}} */ { message }) {
  const { state, source, outcome, due_ms } = message;
  if (outcome)
    return html`<${Badge} tone=${EVENTS[outcome]?.[1]}>${OUTCOMES[outcome] ?? label(outcome)}<//>`;
  if (source && state === "AVAILABLE") return html`<${Badge} tone="bad">Failed in ${source}<//>`;
  const isHidden = state !== "AVAILABLE" && state !== "ARCHIVED";
  return html`<${Badge} tone=${TONES[state]}>${label(state)}<//>
    ${isHidden && html`<small>due <${Time} ms=${due_ms} /></small>`}`;
}

/**
 * @param {{queue: string, id: string, details?: Details, isFollowed?: boolean, isOpened?: boolean,
 *   onBack?: () => void}} props
 */
export function MessageDetail({ queue, id, details, isFollowed, isOpened, onBack }) {
  const resource = useResource([queue, id], (signal) => call("Message", { queue, id }, signal));
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    if (!isOpened || matchMedia("(width >= 900px)").matches) return;
    element.current?.scrollIntoView();
    element.current?.focus({ preventScroll: true });
  }, [isOpened]);

  const isGone = resource.error?.kind === "MessageNotFound";
  const found = isGone ? undefined : resource.data;
  const isHere = found?.queue === queue && found.id === id && found.message?.state !== "ARCHIVED";
  function shown(/** @type {Followed} */ followed) {
    const { message } = followed;
    const hasLeft = followed.queue !== queue || followed.id !== id || !message;
    return html`
      ${(isFollowed || hasLeft) && html`<${Whereabouts} askedId=${id} ...${followed} />`}
      <${History} ...${followed} />
      ${message && html`<${Content} message=${message} />`}`;
  }
  const gone = html`<p class="verdict">
    This message has left ${queue}. ${resource.error?.message}
  </p>`;
  return html`<article class="detail" ref=${element} tabindex="-1" aria-label="The open message">
    <header>
      ${onBack && html`<${Button} kind="plain narrow-only" onClick=${onBack}>← Messages<//>`}
      <h2 class="mono">${id}</h2>
      <${CopyButton} text=${id} what="the id" />
      ${
        details &&
        isHere &&
        found.message &&
        html`<${Delete} queue=${queue} details=${details} message=${found.message} />`
      }
    </header>
    <div>
      ${isGone ? gone : html`<${Loaded} resource=${resource} what="the message">${shown}<//>`}
    </div>
  </article>`;
}

function Delete({ queue, details, message: { id, state } }) {
  const work = () =>
    call("Cancel", { queue, id }).then(() => `Deleted the message ${id} from ${queue}.`);
  const confirm = html`<${Confirm} title="Delete this message?" verb="Delete message"
      doing=${`Deleting the message ${id}`} work=${work}>
    <p class="verdict">
      <b>1 message</b> will be deleted from ${queue}, and never delivered.
    </p>
  <//>`;
  const held = state === "IN_FLIGHT" ? "A consumer is working on this message." : undefined;
  return html`<${Button} denied=${denial(details, "CancelMessage") ?? held}
    onClick=${() => openDialog(confirm)}>Delete message<//>`;
}

function Whereabouts(/** @type {Followed & {askedId: string}} */ { queue, id, message, askedId }) {
  if (!message)
    return html`<p class="verdict">It was last seen in <${QueueLink} name=${queue} />.</p>`;
  const tab = message.state === "ARCHIVED" ? "archive" : "";
  function open() {
    const view = viewOf(queue, tab || undefined);
    view.set({ typed: id, search: id, state: "", cause: null, opened: id });
    go(queueLink(queue, tab));
  }
  return html`<p class="verdict">
    <span>It is now in ${tab && "the archive of "}<b>${queue}</b>
      ${id !== askedId && html`, as <code>${id}</code>`}.</span>
    <${Button} onClick=${open}>Open it there<//></p>`;
}

function History(/** @type {Followed} */ { events, message, incomplete_reason }) {
  const lastFailure = events.findLast(({ failure }) => failure);
  function step(/** @type {HistoryEvent} */ event) {
    const { type, at_ms, queue, failure, copy_of } = event;
    const when = html`<small><${Time} ms=${at_ms} exact /></small>`;
    if (!failure) {
      const [text, tone] = EVENTS[type] ?? [label(type), ""];
      const to = queue
        ? html` <${QueueLink} name=${queue} />`
        : text.endsWith(" to") && " another queue";
      const copy = copy_of && html` as a copy of <a href=${messageLink(copy_of)}>${copy_of}</a>`;
      return html`<li class=${tone}><p><span>${text}${to}${copy}</span>${when}</p></li>`;
    }
    const verb = failure.type === "REJECT" ? "was rejected" : "failed";
    return html`<li class="bad"><details open=${event === lastFailure}>
      <summary><span>Receive ${failure.receive_count} ${verb}</span>${when}</summary>
      <${LongText} text=${failure.error} label=${`The error of receive ${failure.receive_count}`} />
    </details></li>`;
  }
  const isLive = message && message.state !== "ARCHIVED";
  return html`<section>
    <h3>History</h3>
    <ol class="timeline">
      ${events.map(step)}
      ${
        isLive &&
        html`<li class="now">
          <p><span class="about">Now <${State} message=${message} /></span></p>
        </li>`
      }
    </ol>
    ${incomplete_reason && html`<p class="muted">${incomplete_reason}</p>`}
  </section>`;
}

function Content(/** @type {{message: Message}} */ { message }) {
  const { body, attributes, payload_bytes } = message;
  const [asSent, setAsSent] = useState(false);
  const canIndent = useMemo(() => isJson(body), [body]);
  const bytes = useMemo(() => new TextEncoder().encode(body).length, [body]);
  const facts = [
    ["Receive count", message.receive_count],
    ["Message group ID", message.group_id],
    ["Deduplication ID", message.deduplication_id],
    ["Large payload", payload_bytes && `${counted(payload_bytes, "byte")}. The body points to it.`],
    ...attributes.map((each) => [
      html`<span class="mono">${each.name}</span>`,
      html`<${Attribute} ...${each} />`,
    ]),
  ];
  return html`
    <section>
      <header>
        <h3>Body</h3><small>${counted(bytes, "byte")}</small>
        <div class="actions">
          ${
            canIndent &&
            html`<${Button} kind="quiet" aria-pressed=${asSent} onClick=${() => setAsSent(!asSent)}>
              As sent
            <//>`
          }
          <${CopyButton} text=${body} what="the body" />
        </div>
      </header>
      <${LongText} text=${body} label="Body" asJson=${canIndent && !asSent} />
    </section>
    <section><h3>Attributes</h3><${Facts} facts=${facts} /></section>`;
}

function Attribute(/** @type {Message["attributes"][0]} */ { name, type, value, bytes }) {
  const isCut = value.length > SHORT_CHARACTERS;
  const about = [
    type !== "String" && type,
    (isCut || type.startsWith("Binary")) && counted(bytes, "byte"),
  ];
  return html`<span class=${classes("mono", isCut && "cut-off")}>
    ${visible(value.slice(0, SHORT_CHARACTERS))}
  </span>
    ${" "}<small>${about.filter(Boolean).join(", ")}</small>
    ${isCut && html`<${CopyButton} text=${value} what=${`all of ${name}`} />`}`;
}
