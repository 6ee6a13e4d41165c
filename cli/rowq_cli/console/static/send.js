// The form for sending a message.

import { call } from "./api.js";
import { openDialog } from "./dialog.js";
import { field, h, input } from "./dom.js";
import { toast } from "./notices.js";

export function openSend(queue, onSent) {
  const isFifo = queue.endsWith(".fifo");
  const area = (name, rows, more) =>
    h("textarea.mono", { name, rows, spellcheck: "false", ...more });
  openDialog({
    title: `Send to ${queue}`,
    content: [
      field("Body", area("body", 7, { required: true, autofocus: true }), "Ctrl+Enter sends."),
      field("Attributes", area("attributes", 2, { placeholder: "name=value, one a line" })),
      h(
        "div.pair",
        field("Group", input({ name: "group_id", required: isFifo })),
        field("Deduplication id", input({ name: "deduplication_id" })),
        !isFifo && field("Delay", input({ name: "delay", placeholder: "90s, 15m" })),
        !isFifo && field("Priority", input({ name: "priority", type: "number", min: 0 })),
      ),
    ],
    verb: "Send",
    async act({ body, attributes, group_id, deduplication_id, delay, priority }) {
      const { id, duplicate } = await call("Send", {
        queue,
        body,
        attributes: pairsIn(attributes),
        group_id: group_id || null,
        deduplication_id: deduplication_id || null,
        delay: delay || null,
        priority: priority ? Number(priority) : null,
      });
      if (duplicate) {
        throw new Error(`Not sent: the queue dropped it as a duplicate of the message ${id}.`);
      }
      toast("Sent ", h("span.mono", id));
      onSent();
    },
  });
}

function pairsIn(text) {
  const pairs = new Map();
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const [, name, value] = line.match(/^\s*([^=\s]+)\s*=(.*)$/s) ?? [];
    if (!name) throw new Error(`Write the attribute “${line}” as name=value.`);
    if (pairs.has(name)) throw new Error(`The attribute ${name} is given twice.`);
    pairs.set(name, value);
  }
  return Object.fromEntries(pairs);
}
