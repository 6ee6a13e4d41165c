// One message in full.

import { call } from "./api.js";
import { openDialog } from "./dialog.js";
import { button, facts, fill, h, queueLink } from "./dom.js";
import { counted, fromNow, label, moment, number } from "./format.js";
import { toast } from "./notices.js";
import { readableJson, visible } from "./text.js";

const TONES = { AVAILABLE: "good", IN_FLIGHT: "warn", DELAYED: "info", BACKING_OFF: "bad" };
const DUE_LABELS = { IN_FLIGHT: "Lease ends", DELAYED: "Due", BACKING_OFF: "Retry" };

export function stateBadge({ state, source }) {
  if (source && state === "AVAILABLE") return h("span.badge.bad", `Failed in ${source}`);
  return h(`span.badge.${TONES[state]}`, label(state));
}

export function messageDetail(queue, message, onCancelled) {
  const { id, state, source, attributes, payload_bytes: payloadBytes } = message;
  const cancel = button("Cancel message", () => confirmCancel(queue, id, onCancelled));
  cancel.disabled = state === "IN_FLIGHT";
  cancel.title = cancel.disabled ? "A receiver holds it." : "";
  const when = (epochMs) => [moment(epochMs), h("span.muted", ` · ${fromNow(epochMs)}`)];
  const attribute = ({ name, type, value }) => [
    name,
    [h("span.mono", visible(value)), type !== "String" && h("span.zero", " · ", visible(type))],
  ];
  return [
    h("header", h("h2.mono", id), cancel),
    facts([
      ["Failed in", source && queueLink(source)],
      ["Receives", number(message.receive_count)],
      ["Sent", when(message.sent_ms)],
      [DUE_LABELS[state], state in DUE_LABELS && when(message.due_ms)],
      ["Group", message.group_id],
      ["Deduplication id", message.deduplication_id],
      ["Large payload", payloadBytes !== null && `${counted(payloadBytes, "byte")}, not shown`],
    ]),
    message.failures.length > 0 && failuresOf(message, when),
    attributes.length > 0 && [h("h3", "Attributes"), facts(attributes.map(attribute))],
    bodyOf(message),
  ];
}

/** The newest comes first, and is the only one that starts open. */
function failuresOf({ failures }, when) {
  const failure = ({ failed_ms: failedMs, receive_count: count, type, error }, place) => {
    const verb = type === "REJECT" ? "rejected" : "failed";
    const title = h("summary", `Receive ${number(count)} ${verb} · `, when(failedMs));
    const shown = h("details.failure", title, h("pre.error-text", visible(error)));
    shown.open = place === 0;
    return shown;
  };
  return [h("h3", "Failures"), [...failures].reverse().map(failure)];
}

function bodyOf({ body }) {
  const readable = readableJson(body);
  const shown = h("pre.body", readable ?? visible(body));
  const raw = button("As sent", toggle, { kind: "quiet" });
  raw.ariaPressed = false;

  function toggle() {
    raw.ariaPressed = raw.ariaPressed !== "true";
    fill(shown, raw.ariaPressed === "true" ? visible(body) : readable);
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(body);
      toast("Copied the body as it was sent.");
    } catch {
      toast("The browser did not allow copying.");
    }
  }

  const size = h("span.muted", counted(new Blob([body]).size, "byte"));
  const tools = h("div.actions", readable && raw, button("Copy", copy, { kind: "quiet" }));
  return [h("div.section", h("h3", "Body"), size, tools), shown];
}

function confirmCancel(queue, id, onCancelled) {
  openDialog({
    title: "Cancel this message?",
    content: h("p", h("code", id), ` is removed from ${queue} for good.`),
    verb: "Cancel message",
    destroys: true,
    async act() {
      await call("Cancel", { queue, id });
      toast("Cancelled the message.");
      onCancelled();
    },
  });
}
