"use strict";
// Every page works without this. It adds keys, live updates, and dropping or pasting an image.

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox], [type=file])");
  const command = event.ctrlKey || event.metaKey;
  if (event.repeat || event.isComposing) return;
  if (typing && event.key === "Escape") return event.target.blur();
  if (typing && command && event.key === "Enter") return event.target.form.querySelector(".primary")?.click();
  const target = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (typing || command || event.altKey || !target) return;
  event.preventDefault();
  if (target.matches("textarea")) target.focus();
  else target.click();
});

document.addEventListener("click", (event) => event.target.closest("[data-back]") && history.back());

async function follow() {
  for (let live; (live = document.querySelector("[data-live]")); ) {
    await new Promise((done) => setTimeout(done, 1000 * live.dataset.seconds));
    const response = await fetch(live.dataset.live).catch(() => null);
    const text = response && response.status < 429 && (await response.text().catch(() => null));
    if (!text) {
      live.dataset.seconds = 3; // the server may be restarting
      continue;
    }
    const next = new DOMParser().parseFromString(text, "text/html").getElementById("live");
    if (!next) return location.reload();
    next.querySelector("noscript")?.remove();
    const focused = live.contains(document.activeElement) && document.activeElement;
    live.replaceWith(next);
    if (focused) [...next.querySelectorAll("a, button")].find((each) => each.isEqualNode(focused))?.focus();
  }
}
follow();

const picker = document.querySelector("input[type=file]");
function preview() {
  const [file] = picker.files;
  const image = document.getElementById("preview");
  picker.setCustomValidity(file?.size > picker.dataset.most ? picker.dataset.tooLarge : "");
  image.hidden = !file;
  if (file) image.src = URL.createObjectURL(file);
}
function take(event, { files }) {
  if (!files.length) return;
  event.preventDefault();
  const one = new DataTransfer();
  one.items.add(files[0]);
  picker.files = one.files;
  preview();
  picker.form.question.focus();
}
if (picker) {
  picker.addEventListener("change", preview);
  document.addEventListener("paste", (event) => take(event, event.clipboardData));
  document.addEventListener("drop", (event) => take(event, event.dataTransfer));
  document.addEventListener("dragover", (event) => event.preventDefault());
}
