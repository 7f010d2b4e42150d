// The feeder at one time, or at its extremes. Shape and width say what colour does.

import { all, make } from "./dom.js";
import { asText, colour, figure, layoutOf } from "./style.js";

const LOADINGS = [0.25, 0.5, 0.75, 1.001, Infinity];

export function feederMap(node, { feeder, time }) {
  const { buses, branches, band, aspect } = feeder;
  const [drawing, note, legend] = [".drawing", "[data-note]", ".legend"].map((selector) => node.querySelector(selector));
  const [x, y] = [0, 1].map((axis) => buses.map((bus) => bus.at[axis]));
  const [depth, lanes] = [x, y].map((values) => values.reduce((a, b) => Math.max(a, b)) + 1);
  const room = Math.max(0.3, Math.min(1, aspect ? 8 / Math.sqrt(buses.length) : Math.min(14 / lanes, 40 / depth)));
  const reach = Math.max(1 - band[0], band[1] - 1);
  const isRated = branches.some((branch) => branch.is_rated);
  const canZoom = matchMedia("(pointer: fine)").matches && room < 1;
  let [state, isDrawn, frame] = [feeder.extremes, false, 0];

  drawing.style.height = `${aspect ? 420 : Math.min(640, 50 + 44 * lanes)}px`;
  legend.append(
    make("span", {}, figure(1 - reach, 2), make("i.ramp"), `${figure(1 + reach, 2)} p.u.`),
    make("span", {}, "▼ ▲ near or past the voltage band"),
    make("span", {}, make("i.key.wide"), isRated ? "wider nearer its rating, and dashed past it" : "wider with more current"),
    canZoom ? make("span", {}, "drag to zoom, double-click to go back") : "",
  );

  function lines() {
    const bins = LOADINGS.map(() => []);
    branches.forEach((branch, n) => bins[LOADINGS.findIndex((most) => state.current_a[n] / branch.full_a < most)].push(branch.path));
    const trace = (paths, line) => {
      const [x, y] = [0, 1].map((axis) => paths.flatMap((path) => [...path.map((point) => point[axis]), null]));
      return { x, y, mode: "lines", hoverinfo: "skip", line };
    };
    return [
      trace(feeder.ties, { width: 1, dash: "2px,3px", color: colour("wire") }),
      ...bins.map((paths, n) => trace(paths, { width: (1.5 + 1.5 * n) * Math.max(room, 0.6), color: colour(n === 4 ? "bad" : "wire"), dash: n === 4 ? "7px,3px" : "solid" })),
    ];
  }

  function dots() {
    const [low, high] = [new Set(state.low), new Set(state.high)];
    const isLow = (pu, n) => low.has(n) && (pu < 1 || !high.has(n)); // over a day, a bus may be both
    const symbol = state.voltage.map((pu, n) => (pu === null ? "x" : isLow(pu, n) ? "triangle-down" : high.has(n) ? "triangle-up" : "circle"));
    const feeding = new Map(branches.map((branch, n) => [String(branch.path.at(-1)), n]));
    const words = (bus, n) => {
      const line = feeding.get(String(bus.at));
      const loading = branches[line]?.is_rated ? `, ${figure((100 * state.current_a[line]) / branches[line].full_a, 0)}% of its rating` : "";
      const current = line === undefined ? [] : [`line ${branches[line].name}: ${figure(state.current_a[line], 0)} A${loading}`];
      return [`Bus ${bus.name}: ${figure(state.voltage[n], 3)} p.u.`, ...current, bus.label].filter(Boolean).map(asText).join("<br>");
    };
    const marker = {
      symbol,
      size: buses.map((bus, n) => (bus.is_equipped ? 16 * Math.max(room, 0.6) : 11 * room) * (symbol[n] === "circle" ? 1 : 1.25)),
      color: state.voltage.map((pu) => pu ?? 1),
      colorscale: ["low", "nominal", "high"].map((name, n) => [n / 2, colour(name)]),
      cmin: 1 - reach,
      cmax: 1 + reach,
      opacity: 1,
      line: { width: room > 0.4 ? 1 : 0, color: colour("soft") },
    };
    return { x, y, mode: "markers", marker, hoverinfo: "text", hovertext: buses.map(words), cliponaxis: false };
  }

  function labels() {
    const named = buses.filter((bus) => bus.label);
    const isBeside = ({ at }, side) => named.some((bus) => bus.at[1] === at[1] && bus.at[0] - at[0] === side);
    // Where buses are close, the names of neighbours lean away from each other.
    const lean = (bus) => (aspect || drawing.clientWidth / depth > 48 ? 0 : isBeside(bus, -1) - isBeside(bus, 1));
    const notes = named.map((bus) => ({
      x: bus.at[0],
      y: bus.at[1],
      text: `<b>${asText(bus.label)}</b>`,
      showarrow: false,
      xanchor: ["right", "center", "left"][lean(bus) + 1],
      xshift: -8 * lean(bus),
      yshift: 18,
      font: { size: 11.5, color: colour("ink") },
      bgcolor: aspect || room < 1 ? colour("card", 0.75) : undefined,
    }));
    const numbered = !aspect && room > 0.9 && drawing.clientWidth / depth > 26 ? buses : [];
    const [x, y] = [numbered.map((bus) => bus.at[0] + 0.06), numbered.map((bus) => bus.at[1] + 0.2)];
    return [notes, { x, y, text: numbered.map((bus) => asText(bus.name)), mode: "text", textposition: "bottom right", textfont: { size: 10 }, hoverinfo: "skip" }];
  }

  // A name that would cover another gives way. Pointing at its bus still tells it.
  function thinLabels() {
    const kept = [];
    for (const label of all(".annotation-text", drawing)) {
      const box = label.getBoundingClientRect();
      const covers = kept.some((other) => box.left < other.right && other.left < box.right && box.top < other.bottom - 2 && other.top < box.bottom - 2);
      label.closest(".annotation").style.visibility = covers ? "hidden" : "";
      if (!covers) kept.push(box);
    }
  }

  async function draw() {
    const [annotations, numbers] = labels();
    const hidden = { visible: false, fixedrange: !canZoom };
    const layout = {
      ...layoutOf(drawing, { l: 28, r: 28, t: 8, b: 0 }),
      xaxis: { ...hidden, ...(aspect ? {} : { range: [-0.4, depth - 0.6] }) },
      yaxis: { ...hidden, ...(aspect ? { scaleanchor: "x", scaleratio: aspect } : { range: [lanes - 1 + 0.6 / room, -0.85 / room] }) },
      annotations,
      uirevision: 1,
      dragmode: canZoom && "zoom",
      hovermode: "closest",
      hoverlabel: { bgcolor: colour("ink"), bordercolor: colour("ink"), align: "left", font: { color: colour("card"), size: 12 } },
    };
    await Plotly.react(drawing, [...lines(), numbers, dots()], layout, { displayModeBar: false, showTips: false });
    if (!isDrawn) drawing.on("plotly_afterplot", thinLabels);
    isDrawn = true;
    thinLabels();
  }

  function at(label) {
    const index = Math.floor(time.times.indexOf(label) / feeder.every);
    state = feeder.states[index] ?? feeder.extremes;
    const known = buses.map((bus, n) => [state.voltage[n], bus.name]).filter(([pu]) => pu !== null).sort((a, b) => a[0] - b[0]);
    const [low, high] = [known[0], known.at(-1)].map((each) => each && `${figure(each[0], 3)} at bus ${each[1]}`);
    const atTime = `At ${time.times[index * feeder.every]}: ${low ? `from ${low} to ${high}` : "the voltage collapses"}`;
    note.textContent = index < 0 ? "Each bus at its furthest from nominal" : atTime;
    cancelAnimationFrame(frame);
    if (isDrawn) frame = requestAnimationFrame(() => node.isConnected && draw());
  }

  return { at, draw };
}
