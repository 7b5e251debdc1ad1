// Keys and small comforts. Every page works without them.

const isTyping = (element) => element.matches("textarea, select, input:not([type=radio], [type=checkbox])");

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  // An input method's Enter picks a word, and Safari tells that only by the key code.
  if (event.isComposing || event.keyCode === 229 || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape") {
    for (const menu of document.querySelectorAll(".side details[open]")) menu.open = false;
    if (isTyping(target)) target.blur();
  } else if (key === "Enter" && !event.shiftKey && target.matches("[data-enter], [type=radio][data-key]")) {
    event.preventDefault();
    if (!event.repeat) target.form.requestSubmit();
  } else if (!isTyping(target)) {
    const bound = document.querySelector(`[data-key="${CSS.escape(key.toLowerCase())}"]`);
    if (!bound) return;
    event.preventDefault();
    bound.focus();
    bound.click();
    if ("manual" in bound.dataset) bound.form.querySelector("textarea").focus();
  }
});

document.addEventListener("input", ({ target }) => {
  const { picks, most, tooLarge } = target.dataset;
  if (picks) target.form.querySelector(`[name="${CSS.escape(picks)}"][data-manual]`)?.click();
  if (most) target.setCustomValidity([...target.files].reduce((sum, file) => sum + file.size, 0) > most ? tooLarge : "");
});

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".side details[open]")) menu.open = menu.contains(target);
  // A search may have changed the address since these links were made.
  if (target.matches(".prefs a") && location.search) {
    const [name, value] = [...new URL(target.href).searchParams].findLast(([each]) => each === "lang" || each === "theme");
    const address = new URL(location);
    address.searchParams.set(name, value);
    target.href = address;
  }
});

// What was typed and not saved comes back when its page does. It stays in this tab, and goes when it is saved.
const SENT = "afterwit sent";
const drafts = () => document.querySelectorAll("main[data-bank] form[method=post] :is(textarea, input:not([type]))");
const formKey = ({ elements }) => {
  const record = elements.about.value || new URLSearchParams(location.search).get("id");
  return JSON.stringify([document.querySelector("main").dataset.bank, location.pathname, location.pathname.endsWith("settings") && location.search, elements.do.value, record]);
};
const draftsOf = (form) => JSON.parse(sessionStorage.getItem(formKey(form)) ?? "{}");

document.addEventListener("input", ({ target }) => {
  if (![...drafts()].includes(target)) return;
  const typed = { ...draftsOf(target.form), [target.name]: { over: target.defaultValue, text: target.value } };
  sessionStorage.setItem(formKey(target.form), JSON.stringify(typed));
});

document.addEventListener("submit", ({ target }) => {
  if (target.elements.do?.value === "sign_out") sessionStorage.clear();
  else if (target.closest("main[data-bank]") && target.method === "post") sessionStorage.setItem(SENT, formKey(target));
});

document.addEventListener("DOMContentLoaded", () => {
  if (document.querySelector(".toast")) sessionStorage.removeItem(sessionStorage.getItem(SENT));
  sessionStorage.removeItem(SENT);
  for (const field of drafts()) {
    const draft = draftsOf(field.form)[field.name];
    // One that was typed over other words would undo whoever has changed those since.
    if (!draft || draft.text === field.value || (field.defaultValue && draft.over !== field.defaultValue)) continue;
    field.value = draft.text;
    field.closest("details")?.setAttribute("open", "");
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
});

// A form is sent once, however often its button is pressed.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});

window.addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.ariaBusy = null;
  // On a phone, a row of tabs scrolls sideways.
  for (const link of document.querySelectorAll(".tabs [aria-current]")) {
    link.parentElement.scrollLeft = link.offsetLeft - (link.parentElement.clientWidth - link.clientWidth) / 2;
  }
});
