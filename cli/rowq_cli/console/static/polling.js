// Polling. Each poll costs reads, so it stops while the tab is hidden.

const EVERY_MS = 3_000;
// A slow poll is an expensive one, so the next waits at least this many times as long.
const REST_FACTOR = 4;
const IDLE_AFTER_MS = 10 * 60_000;
const IDLE_EVERY_MS = 60_000;

const attention = new EventTarget();
let touchedMs = Date.now();

const isIdle = () => Date.now() - touchedMs > IDLE_AFTER_MS;

for (const type of ["pointermove", "keydown", "wheel", "visibilitychange"]) {
  const notice = () => {
    const returned = isIdle() || type === "visibilitychange";
    touchedMs = Date.now();
    if (returned) attention.dispatchEvent(new Event("change"));
  };
  document.addEventListener(type, notice, { passive: true });
}

/**
 * Run `look` periodically, one at a time, while the tab is visible and until `signal` aborts.
 * Returns a function that triggers a poll immediately.
 */
export function poll(look, { signal, onError, everyMs = EVERY_MS }) {
  let timer, looking, wanted;

  async function run() {
    clearTimeout(timer);
    wanted = looking;
    if (looking || signal.aborted || document.hidden) return;
    looking = true;
    const startMs = Date.now();
    try {
      await look();
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
    looking = false;
    const restMs = Math.min(IDLE_EVERY_MS, (Date.now() - startMs) * REST_FACTOR);
    timer = setTimeout(run, wanted ? 0 : Math.max(restMs, isIdle() ? IDLE_EVERY_MS : everyMs));
  }

  attention.addEventListener("change", run, { signal });
  run();
  return run;
}
