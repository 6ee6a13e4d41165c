// Routes the URL to a page. Opening a URL never changes any data.

import { Blank } from "./components/controls.js";
import { Frame } from "./components/frame.js";
import { onKey, onPaste } from "./components/keyboard.js";
import { signIn } from "./lib/api.js";
import { html } from "./lib/html.js";
import { route } from "./lib/router.js";
import { watchService } from "./lib/service.js";
import { ActivityPage } from "./pages/activity.js";
import { FindPage } from "./pages/find.js";
import { OverviewPage } from "./pages/overview.js";
import { TopicPage } from "./pages/topic.js";
import { TopicsPage } from "./pages/topics.js";
import { QueuePage } from "./queue/page.js";
import { render } from "./vendor/preact.js";

function Page() {
  const [section, name, tab] = route.use();
  if (!section) return html`<${OverviewPage} />`;
  if (section === "queues" && name) {
    return html`<${QueuePage} key=${name} name=${name} tab=${tab} />`;
  }
  if (section === "topics") {
    return name ? html`<${TopicPage} key=${name} name=${name} />` : html`<${TopicsPage} />`;
  }
  if (section === "messages" && name) return html`<${FindPage} key=${name} id=${name} />`;
  if (section === "activity") return html`<${ActivityPage} />`;
  return html`<${Blank} level="h1" title="There is no such page"><a href="#/">All queues</a><//>`;
}

await signIn();
watchService();
document.addEventListener("keydown", onKey);
document.addEventListener("paste", onPaste);
render(
  html`<${Frame}><${Page} /><//>`,
  /** @type {Element} */ (document.getElementById("console")),
);
