// What the pages' forms and buttons do.

import { busy, call, Refusal, show, showProblem, showQuestion } from "./api.js";
import { editDevices } from "./devices.js";
import { all, make } from "./dom.js";
import { go, refreshHistory } from "./navigation.js";
import { drawPlots, loadPlotly } from "./plots.js";

const main = document.querySelector("main");
const address = (kind, id) => `/${kind}/${encodeURIComponent(id)}`;

// Planning

function bodyOf(form, submitter) {
  const { feeder, after, sentences, replan } = form.dataset;
  if (form.elements.request) return { request: form.elements.request.value, feeder, after };
  if (sentences !== undefined) return { sentences: all("textarea:enabled", form).map((field) => field.value) };
  if (replan === undefined) return submitter.name ? { [submitter.name]: Number(submitter.value) } : {};
  const set = Object.create(null);
  for (const { dataset, valueAsNumber } of all("[data-unit]", form).filter((field) => field.value)) {
    (set[dataset.unit] ??= {})[dataset.column] = "percent" in dataset ? Number((valueAsNumber / 100).toFixed(8)) : valueAsNumber;
  }
  return { at: form.elements.at.value, set, feeder: form.elements.feeder?.value || undefined };
}

// What the page shows, but a plan from this form would leave out.
function unsaved(form) {
  const [day, forecasts, sentences] = ["#date", "#forecasts", "[data-sentences]"].map((selector) => main.querySelector(selector));
  if (main.querySelector(".devices .primary:enabled")) return "Your changes to the devices, below, are not saved. Save or undo them first.";
  if (forecasts?.value.trim()) return "The forecasts that you pasted, below, are not in use yet. Use or delete them first.";
  if (day && day.value !== day.defaultValue) return `The day that you picked, below, is not in use yet. Use it, or go back to ${day.defaultValue}.`;
  if (sentences && sentences !== form && isEdited(sentences)) return "Your changes to the sentences are not planned yet. Plan or undo them first.";
}

function startPlan(form, body) {
  if (form.ariaBusy) return;
  const message = unsaved(form);
  if (message) return showProblem(form, { message });
  const answer = (chosen) => startPlan(form, { ...body, answers: [...(body.answers ?? []), chosen] });
  return follow(form, () => call(form.dataset.plan, body), answer);
}

function follow(form, start, answer) {
  return busy(form, "Starting", async ({ line, say }) => {
    let plan = await start();
    const page = address("plans", plan.id);
    const onclick = () => call(`/api${page}/cancel`, {}).catch((error) => showProblem(form, error.problem));
    line.append(make("button.quiet", { type: "button", onclick }, "Cancel"));
    for (let turn = 0; plan.state === "planning" && form.isConnected; turn++) {
      say(plan.progress);
      if (turn === 4) refreshHistory();
      plan = await call(`/api${page}?wait=${turn < 8 ? 0.3 : 1}`);
    }
    if (!form.isConnected) return;
    if (plan.state === "done" || !answer) {
      forgetDrafts(form);
      return go(page);
    }
    refreshHistory();
    if (plan.state === "question") return showQuestion(form, plan.problem.question, answer);
    if (plan.state !== "stopped") throw new Refusal(plan.problem);
    show(form, make("p.progress.soft", {}, "Cancelled. Nothing was planned."));
    form.querySelector("textarea")?.focus();
  });
}

// Feeders and forecasts

const showVersion = (form, feeder) => form.isConnected && go(address("feeders", feeder.id), { stay: true });

function upload(form, file, chosen = "") {
  form.scrollIntoView({ block: "nearest" });
  return busy(form, `Reading ${file.name}`, async () => {
    const most = Number(main.dataset.mostBytes);
    if (file.size > most) throw new Refusal({ message: `${file.name}: is over the limit of ${most / 2 ** 20} MB.` });
    try {
      const feeder = await call(`${form.dataset.upload}?${new URLSearchParams({ name: file.name, main: chosen })}`, file);
      forgetDrafts(form);
      await showVersion(form, feeder);
    } catch (error) {
      if (!error.problem?.feeders?.length) throw error;
      const choices = error.problem.feeders.map((answer) => ({ answer }));
      showQuestion(form, { words: file.name, question: "It holds several feeders. Which one?", choices }, (each) => upload(form, file, each));
    }
  });
}

async function dropped({ files: [file], files, items }, target) {
  const isFolder = items[0]?.webkitGetAsEntry()?.isDirectory;
  const isForecast = target.closest(".forecasts") || /\.(csv|tsv|txt)$/i.test(file.name);
  if (!main.querySelector(".feeders")) await go(main.querySelector(".crumbs a[href^='/feeders']")?.pathname ?? "/");
  const form = main.querySelector(isForecast && files.length === 1 ? ".forecasts" : ".feeders");
  if (isFolder || files.length > 1) showProblem(form, { message: "Drop one file. Zip a folder, or files that belong together." });
  else upload(form, file);
}

let dragging;
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
  clearTimeout(dragging);
  dragging = setTimeout(() => document.body.classList.remove("dragging"), 400);
});
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  dropped(event.dataTransfer, event.target);
});

// What was typed stays, from page to page, until it has been used.

function forgetDrafts(form) {
  for (const field of all("[data-draft]", form)) sessionStorage.removeItem(field.dataset.draft);
}

function type(field, text) {
  field.value = text;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  field.focus();
}

function fit(field) {
  if (field.wrap === "off" || !field.offsetParent) return;
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight}px`;
}

const isEdited = (form) => all("textarea", form).some((field) => field.disabled || field.value !== field.defaultValue);

function markEdits(form) {
  form.querySelector(".row").hidden = !isEdited(form);
}

// The draft of a sentence that was struck out is empty.
function restore(field) {
  const draft = sessionStorage.getItem(field.dataset.draft);
  if (draft) field.value = draft;
  else if (draft === "" && field.name === "sentence") strike(field.nextElementSibling, true);
}

function strike(button, isOut) {
  button.ariaPressed = String(isOut);
  button.previousElementSibling.disabled = isOut;
}

function edited(field) {
  fit(field);
  if (field.name === "sentence") markEdits(field.form);
  if (field.form.querySelector(".question")) show(field.form); // it was about other words
  if (field.dataset.draft) sessionStorage.setItem(field.dataset.draft, field.disabled ? "" : field.value);
}

function selectTab(chosen) {
  for (const tab of all("[role=tab]")) {
    tab.ariaSelected = String(tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  chosen.focus({ preventScroll: true });
}

function showMenu(isOpen) {
  document.querySelector("[data-menu]").ariaExpanded = String(isOpen);
  document.body.classList.toggle("menu", isOpen);
}

const clicks = {
  "[data-say]": (button) => type(button.form.elements.request, button.textContent),
  "[data-fill]": (button) => type(button.form.querySelector("textarea"), button.dataset.fill),
  "[data-open]": (button) => document.getElementById(button.dataset.open).showModal(),
  "[data-close]": (button) => button.closest("dialog").close(),
  "[role=tab]": selectTab,
  "[data-menu]": (button) => showMenu(button.ariaExpanded !== "true"),
  "[data-remove]": (button) => {
    if (button.form.ariaBusy) return;
    strike(button, button.ariaPressed !== "true");
    edited(button.previousElementSibling);
  },
  "[type=reset]": (button) => {
    for (const each of all("[data-remove]", button.form)) strike(each, false);
    forgetDrafts(button.form);
    if (!button.form.ariaBusy) show(button.form);
    setTimeout(() => (markEdits(button.form), all("textarea", button.form).forEach(fit)));
  },
  "[data-print]": (button) => {
    main.querySelector("iframe")?.remove();
    main.append(make("iframe.printed", { src: button.dataset.print, title: "Action sheet", tabIndex: -1, onload: ({ target }) => target.contentWindow.print() }));
  },
  "[data-theme]": () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (style.colorScheme = isDark ? "light" : "dark"));
    document.dispatchEvent(new Event("themed"));
  },
};

document.addEventListener("click", ({ target }) => {
  if (!target.closest("#side, [data-menu]")) showMenu(false);
  for (const [selector, act] of Object.entries(clicks)) if (target.closest(selector)) act(target.closest(selector));
});

const paragraph = (line) => (line.startsWith("  - ") ? make("p.item", {}, line.slice(4)) : make("p", {}, line));

document.addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.dataset.plan) startPlan(form, bodyOf(form, event.submitter));
  else if (form.dataset.upload) upload(form, new File([form.querySelector("textarea").value], "forecasts"));
  else if (form.dataset.day) busy(form, "Reading that day", async () => showVersion(form, await call(form.dataset.day, { date: form.elements.date.value })));
  else if (form.dataset.why) {
    const url = `${form.dataset.why}?question=${encodeURIComponent(form.elements.question.value)}`;
    busy(form, "Working it out", async () => show(form, make("div.answer", {}, (await call(url)).answer.split("\n").map(paragraph))));
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.type !== "file" || !target.files.length) return;
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again, once it is mended
  upload(target.form, file);
});

document.addEventListener("input", ({ target }) => target.tagName === "TEXTAREA" && edited(target));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") showMenu(false);
  if (key === "Enter" && target.enterKeyHint === "go" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    target.form.requestSubmit();
  }
  if (target.role === "tab" && ["ArrowLeft", "ArrowRight"].includes(key)) {
    const tabs = all("[role=tab]");
    selectTab(tabs.at((tabs.indexOf(target) + (key === "ArrowLeft" ? -1 : 1)) % tabs.length));
  }
});

function localTimes() {
  for (const time of all("time")) {
    const moment = new Date(time.dateTime);
    const day = moment.toDateString() === new Date().toDateString() ? {} : { day: "numeric", month: "short" };
    time.textContent = moment.toLocaleString(undefined, { ...day, hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
  }
}

function arrived() {
  showMenu(false);
  localTimes();
  all("[data-draft]").forEach(restore);
  all("[data-sentences]").forEach(markEdits);
  all("textarea").forEach(fit);
  for (const form of all("[data-devices]")) editDevices(form, (feeder) => showVersion(form, feeder));
  for (const form of all("[data-follow]")) follow(form, () => call(`/api${address("plans", form.dataset.follow)}`));
  all("[data-plots]").forEach(drawPlots);
}

document.addEventListener("arrived", arrived);
document.addEventListener("listed", localTimes);
addEventListener("focus", refreshHistory);
addEventListener("resize", () => all("textarea").forEach(fit));
setInterval(() => !document.hidden && document.querySelector("#history .spinner") && refreshHistory(), 2000);
arrived();
loadPlotly();
