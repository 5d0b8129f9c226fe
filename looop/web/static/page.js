// Keeps the page current: the server pushes it whole, and Idiomorph patches what differs.
// All markup comes from the server, escaped there. Nothing in these scripts builds any from text.

import "./diff.js";
import { holdMovedButtons, isTypedInto, setConnection } from "./forms.js";
import { loadParts } from "./parts.js";

const SILENCE_MS = 6000; // Three of the server's heartbeats.
const RETRY_MS = 1000;

let title = document.title;

const callbacks = {
  // A part keeps what it has fetched, and only learns what there is to fetch now.
  beforeNodeMorphed(old, fresh) {
    if (!old.dataset?.source) return true;
    Object.assign(old.dataset, fresh.dataset);
    return false;
  },
  beforeAttributeUpdated(name, element) {
    if (name === "open" || name === "aria-disabled") return false;
    const isInput = element.matches("input, textarea, option") && (name === "value" || name === "selected");
    return !(isInput && isTypedInto(element.form));
  },
};

function patch(markup) {
  const fresh = new DOMParser().parseFromString(markup, "text/html");
  title = fresh.title;
  holdMovedButtons(() => Idiomorph.morph(document.getElementById("live"), fresh.getElementById("live"), { callbacks }));
  loadParts();
}

function showContact(socket) {
  document.getElementById("lost").hidden = Boolean(socket);
  document.title = socket ? title : "Lost touch · looop";
  setConnection(socket);
}

function connect() {
  const socket = new WebSocket(`ws://${location.host}${location.pathname}${location.search}`);
  let silence = setTimeout(showContact, SILENCE_MS, null);
  socket.onmessage = ({ data }) => {
    if (data) patch(data);
    showContact(socket);
    clearTimeout(silence);
    silence = setTimeout(showContact, SILENCE_MS, null);
  };
  socket.onclose = () => {
    clearTimeout(silence);
    showContact(null);
    setTimeout(connect, RETRY_MS);
  };
}

loadParts();
connect();
