// Empty states, error messages and success toasts.

import { fill, h } from "./dom.js";

const TOAST_MS = 6_000;
const TITLES = {
  AccessDenied: "Not allowed",
  InvalidRequest: "That was not understood",
  QueueNotFound: "No such queue",
  SignedOut: "This browser is not signed in",
  Unavailable: "No answer",
};

export function blank(title, ...explanation) {
  return h("div.blank", h("h2", title), h("p", explanation));
}

export function failed(error, ...actions) {
  const title = TITLES[error.kind] ?? "Something went wrong";
  return h("div.blank.failed", { role: "alert" }, h("h2", title), h("p", said(error)), actions);
}

export function problem(error, ...more) {
  return h("p.problem", { role: "alert" }, said(error), more);
}

export function toast(...text) {
  const shown = h("div.toast", text);
  fill(document.getElementById("toasts"), shown);
  setTimeout(() => shown.remove(), TOAST_MS);
}

/** Say in the top bar, and in `banner`, whether the counts on screen are current. */
export function freshness(banner, error = null) {
  const pulse = document.getElementById("pulse");
  pulse.textContent = error ? "Not updating" : "Live";
  pulse.classList.toggle("stale", Boolean(error));
  if (error && banner.dataset.said === error.message) return;
  banner.dataset.said = error?.message ?? "";
  fill(banner, error && problem(error, " The counts below may be out of date."));
}

// The service puts commands between backticks.
function said(error) {
  return error.message
    .split(/`(rowq [a-z ]+)`/)
    .map((part, at) => (at % 2 ? h("code", part) : part));
}
