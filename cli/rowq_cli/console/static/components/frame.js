// What surrounds every page: the bar, the state of the service, the tray and the dialog.

import { classes, html } from "../lib/html.js";
import { route } from "../lib/router.js";
import { health, service, tasks } from "../lib/service.js";
import { Blank, Button, Time } from "./controls.js";
import { dialog, openDialog } from "./dialog.js";
import { Shortcuts } from "./keyboard.js";
import { Tray } from "./notices.js";

export function Frame({ children }) {
  const { error, answeredMs } = health.use();
  const isSignedOut = error?.kind === "SignedOut";
  const since =
    answeredMs &&
    html` What you see may be out of date: the last answer was${" "}
    <${Time} ms=${answeredMs} />.`;
  const outage = html`<p class="outage" role="status">${error?.message}${since} Trying again.</p>`;
  const signedOut = html`<${Blank} level="h1" title="This browser is not signed in">
    <p>${error?.message}</p><//>`;
  return html`
    <header class="top"><${Bar} />${error && !isSignedOut && outage}</header>
    <main tabindex="-1" class=${classes(error && "stale")}>
      ${isSignedOut ? signedOut : children}
    </main>
    <${Tray} />
    ${dialog.use()}`;
}

function Bar() {
  const { error, answeredMs } = health.use();
  const section = route.use()[0] || "queues";
  const running = (tasks.use() ?? []).filter((task) => !task.done).length;
  const current = (name) => (section === name ? "page" : undefined);
  const [tone, state] = error
    ? ["bad", "Offline"]
    : answeredMs
      ? ["good", "Live"]
      : ["", "Connecting"];
  return html`<div class="bar">
    <a class="brand" href="#/"><img src="icon.svg" alt="" width="22" height="22" />rowq</a>
    <nav aria-label="Sections">
      <a href="#/" data-key="q" aria-current=${current("queues")}>Queues</a>
      <a href="#/topics" aria-current=${current("topics")}>Topics</a>
      <a href="#/activity" aria-current=${current("activity")}>
        Activity${running > 0 && html`<span class="badge info">${running}</span>`}</a>
    </nav>
    <span class="endpoint mono clip">${service.use()?.endpoint}</span>
    <span class=${classes("pulse", tone)}>${state}</span>
    <${Button} kind="quiet wide-only" shortcut="?"
      onClick=${() => openDialog(html`<${Shortcuts} />`)}>
      Shortcuts<//>
  </div>`;
}
