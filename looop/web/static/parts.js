// Fetching what is large or slow, once it is opened: a diff, a report, a move's "why", and a log as it grows.

import { markButtons } from "./forms.js";

const fetched = new WeakMap(); // For each part, the address or the size of log that it has asked for.

async function load(part) {
  fetched.set(part, part.dataset.source);
  try {
    part.innerHTML = await (await fetch(part.dataset.source)).text();
  } catch {
    fetched.delete(part);
    return;
  }
  part.dispatchEvent(new Event("part-loaded", { bubbles: true }));
  loadParts();
}

async function extend(log) {
  fetched.set(log, log.dataset.bytes);
  log.isBusy = true;
  try {
    const { text, place } = await (await fetch(`${log.dataset.source}&after=${log.place ?? ""}`)).json();
    const isAtItsEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 8;
    log.append(text);
    log.place = place;
    if (isAtItsEnd) log.scrollTop = log.scrollHeight;
  } catch {
    fetched.delete(log);
    return;
  } finally {
    log.isBusy = false;
  }
  loadParts();
}

export function loadParts() {
  for (const part of document.querySelectorAll("[data-source]")) {
    if (part.closest("details:not([open])")) continue;
    if (!part.dataset.bytes && !fetched.has(part)) load(part);
    if (part.dataset.bytes && !part.isBusy && fetched.get(part) !== part.dataset.bytes) extend(part);
  }
  // A diff is never swapped under its reader.
  const diff = document.getElementById("diff");
  document.body.classList.toggle("stale", fetched.has(diff) && fetched.get(diff) !== diff.dataset.source);
  markButtons();
}

document.addEventListener("toggle", loadParts, true);

document.addEventListener("click", ({ target }) => {
  if (target.id === "reload-diff") load(document.getElementById("diff"));
});
