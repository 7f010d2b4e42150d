// Calls to the JSON API, and how their progress, questions and errors appear inside a form.

import { all, icon, make } from "./dom.js";

export class Refusal extends Error {
  constructor(problem) {
    super(problem.message);
    this.problem = problem;
  }
}

export async function call(url, body) {
  const headers = { "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json" };
  const sent = body === undefined ? {} : { method: "POST", headers, body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(url, sent).catch(() => {
    throw new Refusal({ message: "The console does not answer. Is it still running? Nothing that you typed is lost." });
  });
  const answer = await response.json().catch(() => ({ message: `The console answered with status ${response.status}.` }));
  if (!response.ok) throw new Refusal(answer);
  return answer;
}

export function show(form, ...nodes) {
  form.querySelector(".outcome").replaceChildren(...nodes);
}

// Runs `work` unless the form is busy already. It is given a function that shows a line of progress.
export async function busy(form, words, work) {
  if (form.ariaBusy) return;
  const [doing, clock, started] = [make("span", {}, words), make("span.soft", { ariaHidden: "true" }), Date.now()];
  const line = make("p.progress", {}, make("span.spinner"), doing, clock);
  const ticking = setInterval(() => (clock.textContent = `${Math.round((Date.now() - started) / 1000)} s`), 1000);
  const fields = all("textarea, input", form);
  form.ariaBusy = "true";
  for (const field of fields) field.readOnly = true; // or the answer would be to other words than are shown
  show(form, line);
  try {
    await work({ line, say: (text) => doing.textContent !== text && (doing.textContent = text) });
  } catch (error) {
    showProblem(form, error.problem ?? { message: String(error) });
  } finally {
    clearInterval(ticking);
    line.remove();
    form.ariaBusy = null;
    for (const field of fields) field.readOnly = false;
  }
}

export function showProblem(form, { message, objections }) {
  const fields = all("textarea:enabled", form);
  const reword = ({ words, suggestion }) => {
    const field = fields.find(({ value }) => value.includes(words)) ?? fields.at(-1);
    field.value = field.value.includes(words) ? field.value.replace(words, () => suggestion) : `${field.value}\n${suggestion}`;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    field.focus();
  };
  const objection = (each) => [
    make("p", {}, make("q", {}, each.words), ": ", each.why.replace(/(?<![.?])$/, ".")),
    each.suggestion &&
      make("p.chips", {}, "Try a wording like ", make("button", { type: "button", disabled: !fields.length, onclick: () => reword(each) }, each.suggestion)),
  ];
  const said = objections?.length ? [make("b", {}, "This was not understood, so nothing was planned."), ...objections.flatMap(objection)] : make("p.message", {}, message);
  const box = make("div.banner.bad", { role: "alert" }, icon("warning"), make("div", {}, said));
  show(form, box);
  box.scrollIntoView({ block: "nearest" });
}

export function showQuestion(form, { words, question, choices }, answer) {
  const buttons = choices.map((choice, n) =>
    make("button.choice", { type: "button", onclick: () => answer(choice.answer) }, make("kbd", { ariaHidden: "true" }, n + 1), choice.answer),
  );
  const onkeydown = (event) => buttons[event.key - 1]?.click();
  show(form, make("fieldset.question", { onkeydown }, make("legend", {}, make("q", {}, words), make("b", {}, question)), buttons));
  buttons[0].focus();
}
