// Conveniences only: every page works without this script.
"use strict";

const refreshEvery = 3000;
const busyFor = 10000;

function announce(message) {
  document.getElementById("announcer").textContent = message;
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // Browsers offer the clipboard only over HTTPS and on localhost.
    getSelection().selectAllChildren(code);
    announce("Selected, ready to copy");
    return;
  }
  announce("Copied");
  button.toggleAttribute("data-copied", true);
  setTimeout(() => button.removeAttribute("data-copied"), 1500);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (menu !== except) menu.open = false;
  }
}

function showSelection(changed) {
  const table = changed.closest("table");
  const all = table.querySelector("[data-select-all]");
  const boxes = [...table.querySelectorAll("input[form=bulk]")];
  if (changed === all) boxes.forEach((box) => (box.checked = all.checked));
  const ticked = boxes.filter((box) => box.checked).length;
  all.checked = ticked > 0 && ticked === boxes.length;
  all.indeterminate = ticked > 0 && !all.checked;
  const count = document.querySelector("[data-selected-count]");
  if (count) count.textContent = `${ticked} selected`;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copy(button);
  closeMenus(target.closest("summary")?.parentElement);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-select-all], input[form=bulk]")) showSelection(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus();
  const search = document.getElementById("search");
  const typing = event.target.matches("input, textarea, select");
  if (event.key === "/" && search && !typing && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.select();
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  // A form that is answered with a download leaves the page in place.
  setTimeout(() => form.removeAttribute("aria-busy"), busyFor);
});

// Empty filters stay out of the URL.
document.addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches("[data-filters]")) return;
  for (const [name, value] of [...formData]) {
    if (value === "") formData.delete(name);
  }
}, true);

// A region is left alone while replacing it would take something away from the user.
function isInUse(region) {
  const selection = getSelection();
  const edited = [...region.querySelectorAll("input:not([type=checkbox]), textarea")].some((field) => field.value !== field.defaultValue);
  return edited
    || (!selection.isCollapsed && selection.containsNode(region, true))
    || region.querySelector(":focus-visible, .select :checked, .menu[open], :popover-open, [data-sent], [aria-busy]") !== null;
}

function replaceRegion(region, fresh) {
  const opened = [...region.querySelectorAll("details")].map((details) => details.open);
  const scrolled = [...region.querySelectorAll(".table")].map((table) => table.scrollLeft);
  region.replaceWith(fresh);
  fresh.querySelectorAll("details").forEach((details, i) => (details.open = opened[i] ?? details.open));
  fresh.querySelectorAll(".table").forEach((table, i) => (table.scrollLeft = scrolled[i] ?? 0));
}

async function refreshRegions() {
  const idle = () => [...document.querySelectorAll("[data-live][id]")].filter((region) => !isInUse(region));
  if (document.hidden || idle().length === 0) return;
  const reply = await fetch(location.href, { headers: { "Tallyhook-Live": "1" }, redirect: "manual" });
  if (!reply.ok) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const region of idle()) {
    const fresh = page.getElementById(region.id);
    if (fresh && !fresh.isEqualNode(region)) replaceRegion(region, fresh);
  }
}

async function keepRefreshing() {
  // While the server restarts, the page keeps what it has.
  await refreshRegions().catch(() => {});
  setTimeout(keepRefreshing, refreshEvery);
}
setTimeout(keepRefreshing, refreshEvery);
