// Draws plots.json, which the report's figures come from too. One time is shared by every plot and the map.

import { all, make } from "./dom.js";
import { chart } from "./chart.js";
import { feederMap } from "./map.js";

let loading;
export function loadPlotly() {
  return (loading ??= new Promise((onload, onerror) => document.head.append(make("script", { src: "/plotly.js", onload, onerror }))));
}

const painted = () => new Promise((resolve) => (document.hidden ? resolve() : requestAnimationFrame(() => setTimeout(resolve))));

export async function drawPlots(section) {
  const urls = section.dataset.plots.trim().split(" ");
  const [grid, slider, output, whole] = [".figures", "[type=range]", "output", "[data-whole]"].map((each) => section.querySelector(each));
  const plans = await Promise.all(urls.map((url) => fetch(url).then((response) => response.json())));
  const longest = plans.reduce((one, other) => (other.time.times.length > one.time.times.length ? other : one)).time;
  // A re-plan is drawn on the axis of its plan. Plans that share no steps keep their own.
  const offset = ({ time }) => (time.step_hours === longest.step_hours ? longest.times.indexOf(time.times[0]) : -1);
  const isAligned = plans.every((plan) => offset(plan) >= 0 && offset(plan) + plan.time.times.length <= longest.times.length);
  let [held, current] = [null, undefined];

  function point(time) {
    if ((time ??= held) === current) return;
    current = time;
    output.value = slider.ariaValueText = time ?? "All times";
    section.classList.toggle("timed", time !== null);
    whole.disabled = held === null;
    if (longest.times.includes(time)) slider.value = longest.times.indexOf(time);
    for (const view of views) view.at(time);
  }
  const hold = (time) => ((held = time), (current = undefined), point(time));
  const pointer = { point, hold };

  const titles = [...new Set(plans.flatMap((plan) => plan.figures.map((figure) => figure.title)))];
  const views = titles.flatMap((title) => {
    const figures = plans.map((plan) => plan.figures.find((figure) => figure.title === title));
    return figures.flatMap((figure, n) => {
      const letter = plans.length > 1 ? "AB"[n] : "";
      const view = figure && chart(figure, figures.filter(Boolean), plans[n].time, isAligned ? longest : plans[n].time, letter, pointer);
      grid.append(view ? view.node : make("div"));
      return view ? [view] : [];
    });
  });
  for (const node of all(".map", section)) views.unshift(feederMap(node, plans[0]));

  slider.max = longest.times.length - 1;
  slider.oninput = () => hold(longest.times[slider.value]);
  whole.onclick = () => (hold(null), slider.focus());
  point(null);

  async function draw() {
    await loadPlotly();
    for (const view of views) {
      await painted();
      if (!section.isConnected) return;
      await view.draw();
    }
    section.dataset.drawn = "";
  }
  let width = section.offsetWidth;
  const resizing = new ResizeObserver(() => section.offsetWidth && width !== (width = section.offsetWidth) && draw());
  const left = new AbortController();
  resizing.observe(section);
  document.addEventListener("themed", draw, { signal: left.signal });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw, { signal: left.signal });
  document.addEventListener("leaving", () => {
    left.abort();
    resizing.disconnect();
    for (const drawing of all(".js-plotly-plot", section)) Plotly.purge(drawing);
  }, { signal: left.signal });
  await draw();
}
