// A diff: colours for the blocks that come into sight, and comments on its lines.

async function colour(block) {
  const response = await fetch(block.dataset.colours).catch(() => null);
  if (!response?.ok) return;
  const lines = block.querySelectorAll(":scope > div > code");
  for (const [place, markup] of Object.entries(await response.json())) lines[place].innerHTML = markup;
}

const sight = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      sight.unobserve(target);
      colour(target);
    }
  },
  { rootMargin: "1000px" },
);

function openComment(number) {
  const row = number.parentElement;
  if (!row.nextElementSibling?.matches(".comment")) {
    const box = document.getElementById("new-comment").content.firstElementChild.cloneNode(true);
    const { path } = row.closest(".file").dataset;
    const commit = row.closest("[data-shows]").dataset.shows;
    box.querySelector("span").textContent = `${path}, ${number.value < 0 ? "removed line" : "line"} ${number.textContent}`;
    box.querySelector("textarea").name = `comment:${commit}:${number.value}:${path}`;
    row.after(box);
  }
  row.nextElementSibling.querySelector("textarea").focus();
}

document.addEventListener("part-loaded", ({ target }) => {
  for (const block of target.querySelectorAll(".block")) {
    block.style.containIntrinsicHeight = `auto ${block.childElementCount}lh`; // So that a link to a file finds its place.
    sight.observe(block);
  }
});

document.addEventListener("click", ({ target }) => {
  if (target.matches(".block button")) openComment(target);
});

document.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && event.target.matches(".block button")) {
    const numbers = [...event.target.closest(".file").querySelectorAll("button")];
    numbers[numbers.indexOf(event.target) + step]?.focus();
    event.preventDefault();
  }
  if (event.key === "Escape" && event.target.matches(".block textarea") && !event.target.value) {
    const box = event.target.closest(".comment");
    box.previousElementSibling.querySelector("button").focus();
    box.remove();
  }
});

document.addEventListener("reset", ({ target: form }) => {
  for (const field of [...form.elements]) field.closest(".comment")?.remove();
});
