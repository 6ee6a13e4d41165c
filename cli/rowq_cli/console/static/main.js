// Routes the URL to a page. Opening a URL never changes any data.

import { call, signIn } from "./api.js";
import { fill } from "./dom.js";
import { onKey, showKeys } from "./keyboard.js";
import { failed } from "./notices.js";
import { queuePage } from "./queue-page.js";
import { queuesPage } from "./queues-page.js";

const main = document.querySelector("main");
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();

  const [, ticket] = location.hash.match(/^#ticket=([\w-]+)$/) ?? [];
  try {
    if (ticket) {
      history.replaceState(null, "", "#/");
      await signIn(ticket).catch((error) => {
        // A browser with a session needs no ticket. Without one, the next call reports the error.
        if (error.kind === "Unavailable") throw error;
      });
    }
    const { endpoint } = await call("Service", {}, signal);
    document.getElementById("endpoint").textContent = endpoint;
  } catch (error) {
    if (!signal.aborted) fill(main, failed(error));
    return;
  }

  const [, name, tab] = location.hash.match(/^#\/queues\/([\w.-]+)(?:\/(settings))?$/) ?? [];
  document.title = `${name ?? "Queues"} · rowq`;
  fill(main, name ? queuePage(name, tab ?? "messages", signal) : queuesPage(signal));
  main.focus();
  scrollTo(0, 0);
}

document.addEventListener("keydown", onKey);
document.getElementById("help").addEventListener("click", showKeys);
addEventListener("hashchange", show);
show();
