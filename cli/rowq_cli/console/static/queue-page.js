// One queue's page: its counts and actions, above its messages or its settings.

import { Failure, call } from "./api.js";
import { badges, count, hasDeadLetters, known, oldest } from "./counts.js";
import { openDialog } from "./dialog.js";
import { button, fill, h, queueLink } from "./dom.js";
import { counted, number } from "./format.js";
import { messageList } from "./message-list.js";
import { blank, failed, freshness, problem, toast } from "./notices.js";
import { caption, plot } from "./plot.js";
import { poll } from "./polling.js";
import { redriveProgress } from "./redrive.js";
import { openSend } from "./send.js";
import { settingsForm } from "./settings.js";

const MAX_SOURCES_NAMED = 3;

export function queuePage(name, tab, signal) {
  const page = h("div", blank("Loading…"));
  const [banner, refusal, marks] = [h("div"), h("div"), h("span")];
  const [wiring, figures] = [h("p.wiring.muted"), h("div.card.figures")];
  const pause = button("Pause", togglePause);
  let wiredAs;

  const lookNow = poll(look, { signal, onError });
  const progress = redriveProgress(name, signal, { onDone: changed });
  const messages =
    tab === "messages" &&
    messageList(name, signal, { onChange: lookNow, onRedrive: progress.follow });

  const tabLink = (text, path, current) =>
    h("a", { href: `#/queues/${name}${path}`, "aria-current": current && "page" }, text);
  const content = [
    h(
      "header.heading",
      h("a.muted", { href: "#/" }, "Queues"),
      h("span.zero", "/"),
      h("h1", name),
      marks,
      h(
        "div.actions",
        button("Send", () => openSend(name, changed), { key: "s" }),
        pause,
        button("Purge", confirmPurge),
      ),
    ),
    wiring,
    banner,
    refusal,
    figures,
    progress.element,
    h("nav.tabs", tabLink("Messages", "", !!messages), tabLink("Settings", "/settings", !messages)),
    messages ? messages.element : settingsForm(name, signal, lookNow),
  ];

  function changed() {
    lookNow();
    if (messages) messages.refresh();
  }

  async function look() {
    await count([name], signal);
    const queue = known.get(name);
    if (queue.error) throw new Failure(queue.error);
    freshness(banner);
    if (!figures.isConnected) fill(page, content);
    fill(marks, badges(queue));
    fill(figures, figuresOf(queue));
    figures.classList.toggle("alarming", hasDeadLetters(queue));
    pause.textContent = queue.paused ? "Resume" : "Pause";
    // It is redrawn only when it changes, so that a link in it keeps the focus.
    const wired = JSON.stringify([queue.sources, queue.dead_letter_queue]);
    if (wired !== wiredAs) fill(wiring, wiringOf(queue));
    wiredAs = wired;
    if (messages) messages.offerRedrive(queue.sources.length > 0);
  }

  function onError(error) {
    freshness(banner, error);
    if (error.kind === "QueueNotFound") {
      fill(page, failed(error, h("a", { href: "#/" }, "All queues")));
    } else if (!figures.isConnected) fill(page, content);
  }

  async function togglePause() {
    const verb = pause.textContent;
    try {
      await call(verb, { queue: name });
      fill(refusal);
      toast(verb === "Pause" ? `Paused ${name}. It still accepts messages.` : `Resumed ${name}.`);
      lookNow();
    } catch (error) {
      fill(refusal, problem(error));
    }
  }

  function confirmPurge() {
    const { available, in_flight, delayed } = known.get(name) ?? {};
    const held = available + in_flight + delayed;
    const about = held > 0 && ` It holds about ${counted(held, "message")}.`;
    openDialog({
      title: `Purge ${name}?`,
      content: h("p", "Every message is deleted for good, whatever its state.", about),
      verb: "Purge",
      destroys: true,
      async act() {
        await call("Purge", { queue: name });
        toast(`Purged ${name}.`);
        changed();
      },
    });
  }

  return page;
}

function figuresOf(queue) {
  const figure = (title, value) => h("div", h("small", title), h("strong", value));
  return [
    figure("Available", number(queue.available)),
    figure("In flight", number(queue.in_flight)),
    figure("Delayed", number(queue.delayed)),
    figure("Oldest", oldest(queue)),
    h("div.depth", h("small", caption(queue.history)), plot(queue.history)),
  ];
}

function wiringOf({ sources, dead_letter_queue: target }) {
  const named = sources
    .slice(0, MAX_SOURCES_NAMED)
    .map((each, at) => [at > 0 && ", ", queueLink(each)]);
  const others = sources.length - named.length;
  return [
    named.length > 0 && [
      "Holds the dead letters of ",
      named,
      others > 0 && ` and ${others} more`,
      ". ",
    ],
    target && ["Messages that keep failing go to ", queueLink(target), "."],
  ];
}
