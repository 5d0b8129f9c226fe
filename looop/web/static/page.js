// Keeps the page current. All markup comes from the server, escaped there; nothing here builds any from text.

const REFRESH_MS = 1500;
const token = new URLSearchParams(location.search).get("token");
const served = new WeakMap(); // The markup that each element had as it came, before it was opened or typed into.

async function request(path, options) {
  const response = await fetch(`${path}?token=${encodeURIComponent(token)}`, options);
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}

const nameOf = (element) => element.dataset.source ?? element.dataset.name;

// An element that has not changed stays, with its focus and its half-written answer.
function update(list, fresh) {
  const old = [...list.children];
  const wanted = [...fresh.children].map((element) => {
    const same = old.findIndex((each) => served.get(each) === element.outerHTML);
    if (same >= 0) return old.splice(same, 1)[0];
    served.set(element, element.outerHTML);
    if (old.some((each) => each.open && nameOf(each) === nameOf(element))) element.open = true;
    return element;
  });
  old.forEach((element) => element.remove());
  wanted.forEach((element, index) => {
    if (list.children[index] !== element) list.insertBefore(element, list.children[index] ?? null);
  });
}

async function load(details) {
  const place = details.querySelector(".loaded");
  try {
    const markup = await request(details.dataset.source);
    if (served.get(place) !== markup) place.innerHTML = markup;
    served.set(place, markup);
  } catch (error) {
    place.textContent = error.message;
  }
}

let movedAt = 0; // When the asks last shifted. A click meant for one must not land on another.

async function refresh() {
  try {
    const fresh = new DOMParser().parseFromString(await request("/"), "text/html");
    const before = [...document.querySelectorAll(".ask")].map((ask) => [ask, ask.offsetTop]);
    document.title = fresh.title;
    for (const list of document.querySelectorAll("[data-live]")) update(list, fresh.getElementById(list.id));
    if (before.some(([ask, top]) => ask.offsetTop !== top)) movedAt = Date.now();
    await Promise.all([...document.querySelectorAll("[data-follows][open]")].map(load));
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
}

function tell(message) {
  const toast = Object.assign(document.getElementById("toast"), { textContent: message, hidden: false });
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => (toast.hidden = true), 5000);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  if (button.name === "approve" && Date.now() - movedAt < 600) return tell("The list has just moved. Look again.");
  const body = button.value || form.elements.words?.value || "";
  tell(await request(`/asks/${form.dataset.ask}/${button.name}`, { method: "POST", body }).catch((error) => error.message));
  await refresh();
});

document.addEventListener("toggle", ({ target }) => target.open && target.dataset.source && load(target), true);

for (const element of document.querySelectorAll("[data-live] > *")) served.set(element, element.outerHTML);
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!document.hidden) await refresh();
}
