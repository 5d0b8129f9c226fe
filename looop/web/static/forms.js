// Sending a form, and keeping what is typed into it. A button acts only if the person can have meant that very one.

const SETTLE_MS = 700; // Longer than a double click, and than the time that it takes to notice a shift.
const TOAST_MS = 8000;

const typedInto = new WeakSet();
const sending = new WeakSet();
const heldUntil = new WeakMap();
const unsent = []; // Drafts, while there is no connection.
let connection; // Undefined until it is first made, and null while it is lost.

const buttons = () => [...document.querySelectorAll("button[formaction]")];

export const isTypedInto = (form) => typedInto.has(form);

export function setConnection(socket) {
  connection = socket;
  while (socket && unsent.length) socket.send(unsent.shift());
  markButtons();
}

function keepDraft(form, fields) {
  unsent.push(JSON.stringify({ form: form.getAttribute("id"), fields }));
  setConnection(connection);
}

function noteTyping(field) {
  const { form } = field;
  typedInto.add(form);
  if (form.method !== "post") return;
  const base = form.elements.base; // An edit stays bound to the text that it began from.
  keepDraft(form, { [field.name]: field.value, ...(base && { base: base.value }) });
}

function dropDraft(form) {
  typedInto.delete(form);
  keepDraft(form, {});
}

export function holdMovedButtons(patch) {
  const describe = (button) => {
    const { x, y } = button.getBoundingClientRect();
    return [Math.round(x), Math.round(y), button.formAction, button.value].join();
  };
  const before = new Map(buttons().map((button) => [button, describe(button)]));
  patch();
  for (const button of buttons()) {
    if (before.get(button) !== describe(button)) heldUntil.set(button, performance.now() + SETTLE_MS);
  }
  markButtons();
  setTimeout(markButtons, SETTLE_MS + 10);
}

export function markButtons() {
  const shownCommit = document.querySelector("[data-shows]")?.dataset.shows;
  for (const button of buttons()) {
    const lacksItsDiff = button.dataset.needsDiff && button.dataset.needsDiff !== shownCommit;
    const hasJustMoved = heldUntil.get(button) > performance.now();
    button.ariaDisabled = Boolean(connection === null || sending.has(button.form) || lacksItsDiff || hasJustMoved);
  }
}

function tell(markup, isBad) {
  const toast = document.getElementById("toast");
  toast.innerHTML = markup;
  toast.className = isBad ? "bad" : "";
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => toast.replaceChildren(), TOAST_MS);
}

function isMeant(form, button) {
  const hasText = [...form.elements].some((field) => field.matches("textarea") && field.value.trim());
  if (hasText && "sendsNoText" in button.dataset) return confirm("What you have typed does not go with this. Go on?");
  return !button.dataset.confirm || confirm(button.dataset.confirm);
}

async function send(form, button) {
  const body = JSON.stringify(Object.fromEntries(new FormData(form, button)));
  try {
    const response = await fetch(button.formAction, { method: "POST", body });
    tell(await response.text(), !response.ok);
    if (response.ok && form.isConnected) form.reset();
    else if (response.ok) dropDraft(form); // What came of it was quicker than the answer, and took the form away.
  } catch {
    tell("There is no answer from <code>looop ui</code>, so that may not have been done.", true);
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[formaction]");
  if (button && event.detail > 1) event.preventDefault();
});

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (button.ariaDisabled === "true" || !isMeant(form, button)) return;
  sending.add(form);
  markButtons();
  await send(form, button);
  sending.delete(form);
  markButtons();
});

document.addEventListener("input", ({ target }) => noteTyping(target));

document.addEventListener("reset", ({ target }) => dropDraft(target));

// A quick person may have begun before this script ran.
for (const field of document.querySelectorAll("input, textarea")) {
  if (field.value !== field.defaultValue) noteTyping(field);
}
