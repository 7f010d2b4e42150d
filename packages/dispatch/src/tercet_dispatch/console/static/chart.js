// One figure over time. Its legend gives the values at the time that is pointed at.

import { make } from "./dom.js";
import { asText, colour, figure as written, layoutOf } from "./style.js";

const LANE = 44;
const ROLES = {
  main: { colour: "series-0", width: 2, dash: "solid" },
  second: { colour: "series-1", width: 2, dash: "6px,3px" },
  uncontrolled: { colour: "soft", width: 1.5, dash: "2px,2px" },
  limit: { colour: "bad", width: 1.5, dash: "7px,4px" },
};

// `peers` share its scale, and `axis` may be longer than its own `time`.
export function chart(figure, peers, time, axis, letter, { point, hold }) {
  const { lanes, traces, decimals } = figure;
  const margin = { l: 74, r: 46, t: 6, b: 24 };
  const first = axis.times.indexOf(time.times[0]);
  const x = Array.from({ length: time.times.length + 1 }, (_, step) => (first + step) * time.step_hours);
  const steps = (values, more) => ({ x, y: [...values, values.at(-1)], mode: "lines", ...more, line: { shape: "hv", ...more.line } });

  const height = lanes.length ? Math.max(lanes.length * LANE + 30, lanes.length < 4 ? 200 : 0) : 200;
  const drawing = make("div.drawing", { role: "img", ariaLabel: `${figure.title} over time` });
  const cursor = make("div.cursor", { hidden: true });
  const labels = [...new Set(traces.map((trace) => trace.label))];
  const readings = (lanes.length ? lanes : labels).map(() => make("b"));
  const key = (label, n) => make("span", {}, make(`i.key.${traces.find((trace) => trace.label === label).role}`), label, readings[n]);
  const legend = lanes.length
    ? make("div.readings", { style: `bottom: ${margin.b}px; top: ${margin.t}px` }, readings)
    : make("div.legend", {}, labels.map(key));
  const area = make("div.area", { style: `min-height: ${height}px` }, drawing, cursor, lanes.length > 0 && legend);
  const caption = make("figcaption", {}, make("h3", {}, letter && make("b.letter", {}, letter), figure.title), make("span.soft", {}, figure.unit));
  const node = make("figure.card", {}, caption, !lanes.length && legend, area, figure.note && make("p.hint", {}, `${figure.note}.`));

  const pixels = () => (drawing.clientWidth - margin.l - margin.r) / axis.times.length;
  const timeAt = ({ clientX }) => axis.times[Math.floor((clientX - drawing.getBoundingClientRect().left - margin.l) / pixels())] ?? null;
  area.onpointermove = (event) => (event.pointerType === "mouse" && !event.buttons ? point : hold)(timeAt(event));
  area.onpointerdown = (event) => hold(timeAt(event));
  area.onpointerleave = () => point(null);

  function at(label) {
    const step = time.times.indexOf(label);
    cursor.hidden = step < 0;
    cursor.style.cssText = `left: ${margin.l + (first + step + 0.5) * pixels()}px; bottom: ${margin.b}px`;
    const digits = (lane) => (figure.unit && Math.max(lane.high, -lane.low) < 50 ? 1 : decimals);
    lanes.forEach((lane, n) => {
      const values = step < 0 ? [lane.high, lane.low] : [lane.values[step]];
      readings[n].replaceChildren(...values.map((value) => make("span", {}, written(value, digits(lane)))));
      readings[n].className = step < 0 ? "span" : "";
    });
    labels.forEach((name, n) => {
      const values = traces.filter((trace) => trace.label === name).flatMap((trace) => [trace.low?.[step], trace.values[step]]);
      readings[n].textContent = values.filter((value) => value != null).map((value) => written(value, decimals)).join(" to ");
    });
  }

  function traceLines({ role, values, low }) {
    const { colour: name, ...line } = ROLES[role];
    const style = { line: { ...line, color: colour(name), width: low && role === "main" ? 1.5 : line.width } };
    const fill = role === "main" && low ? { fill: "tonexty", fillcolor: colour(name, 0.18) } : {};
    return [...(low ? [steps(low, style)] : []), steps(values, { ...style, ...fill })];
  }

  function laneLines(lane, n) {
    const name = `series-${lane.colour % 8}`;
    const place = (value) => -n - 0.4 + (0.8 * (value - lane.low)) / (lane.high - lane.low || 1);
    const zero = place(Math.min(Math.max(0, lane.low), lane.high));
    return [
      { x: [x[0], x.at(-1)], y: [zero, zero], mode: "lines", line: { width: 1, color: colour("line") } },
      steps(lane.values.map(place), { fill: "tonexty", fillcolor: colour(name, 0.55), line: { width: 1, color: colour(name) } }),
      ...(lane.outline ? [steps(lane.outline.map(place), { line: { width: 1, color: colour("soft"), dash: "2px,2px" } })] : []),
    ];
  }

  function scale() {
    const values = peers.flatMap((peer) => peer.traces.flatMap((trace) => [...trace.values, ...(trace.low ?? [])])).filter((value) => value !== null);
    const [low, high] = [Math.min, Math.max].map((extreme) => values.reduce((a, b) => extreme(a, b), figure.from_zero ? 0 : values[0]));
    const room = (high - low || Math.abs(high) || 1) * 0.06;
    return { range: [low - room, high + room], gridcolor: colour("grid"), zerolinecolor: colour("line"), nticks: 6, tickformat: ",~r", ticksuffix: " " };
  }

  function draw() {
    const names = { tickvals: lanes.map((_, n) => -n), ticktext: lanes.map(({ name }) => `${asText(name.length > 12 ? `${name.slice(0, 5)}…${name.slice(-5)}` : name)} `) };
    const ticks = axis.ticks.filter((_, n) => drawing.clientWidth > 400 || n % 2 === 0);
    const layout = {
      ...layoutOf(drawing, margin),
      xaxis: {
        range: [0, axis.times.length * axis.step_hours],
        tickvals: ticks.map(([hours]) => hours),
        ticktext: ticks.map(([, label]) => label),
        tickangle: 0,
        gridcolor: colour("grid"),
        zeroline: false,
        ticks: "outside",
        ticklen: 4,
        tickcolor: "rgba(0,0,0,0)",
      },
      yaxis: lanes.length ? { ...names, range: [0.5 - lanes.length, 0.5], showgrid: false, zeroline: false, tickfont: { size: 12, color: colour("ink") } } : scale(),
    };
    return Plotly.react(drawing, [...traces.toReversed().flatMap(traceLines), ...lanes.flatMap(laneLines)], layout, { staticPlot: true });
  }

  return { node, at, draw };
}
