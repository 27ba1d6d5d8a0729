// Conveniences only: every page works without this script.
"use strict";

const refreshEvery = 3000;
const refreshTimeout = 15000;
// A restart of the server passes without a notice.
const failuresBeforeNotice = 3;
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

let hasPosted = false;

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  hasPosted = true;
  form.setAttribute("aria-busy", "true");
  // A form that is answered with a download leaves the page in place.
  setTimeout(() => form.removeAttribute("aria-busy"), busyFor);
});

function hasTypedText(root) {
  return [...root.querySelectorAll("input:not([type=checkbox], [type=radio]), textarea")].some((field) => field.value !== field.defaultValue);
}

// Back can return to the page exactly as it was left: with the filter that led away from it, and a busy form.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  document.getElementById("filters")?.reset();
  for (const form of document.querySelectorAll("form[aria-busy]")) form.removeAttribute("aria-busy");
  // The page may still offer what has now been done, so it is reloaded unless that would lose the user's work.
  if (hasPosted && !hasTypedText(document) && !document.querySelector(".select :checked")) location.reload();
});

// A region is left alone while replacing it would take something away from the user.
function isInUse(region) {
  const selection = getSelection();
  return hasTypedText(region)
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

// showStale shows the notice with this name, and hides the others.
function showStale(name) {
  for (const notice of document.querySelectorAll("[data-stale]")) notice.hidden = notice.dataset.stale !== name;
}

async function fetchPage() {
  const reply = await fetch(location.href, { headers: { "Tallyhook-Live": "1" }, signal: AbortSignal.timeout(refreshTimeout) });
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  return { path: new URL(reply.url).pathname, html: await reply.text() };
}

let failures = 0;

async function refreshRegions() {
  const regions = () => [...document.querySelectorAll("[data-live][id]")];
  if (document.hidden || regions().length === 0) return;
  const reply = await fetchPage().catch(() => null);
  failures = reply ? 0 : failures + 1;
  if (!reply) {
    if (failures >= failuresBeforeNotice) showStale("unreachable");
    return;
  }
  if (reply.path === "/login") return showStale("signed-out");
  showStale(null);
  const page = new DOMParser().parseFromString(reply.html, "text/html");
  for (const region of regions().filter((region) => !isInUse(region))) {
    const fresh = page.getElementById(region.id);
    if (fresh && !fresh.isEqualNode(region)) replaceRegion(region, fresh);
  }
}

async function keepRefreshing() {
  await refreshRegions().finally(() => setTimeout(keepRefreshing, refreshEvery));
}
setTimeout(keepRefreshing, refreshEvery);
