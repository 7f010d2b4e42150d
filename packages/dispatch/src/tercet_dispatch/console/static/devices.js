// The editor of a feeder's devices. The server says which columns each type has, and checks every value.

import { busy, call, show } from "./api.js";
import { icon, make } from "./dom.js";

const PLACE = ["name", "type", "bus", "note"];
const LABELS = {
  p_max_kw: "Rating, kW",
  q_max_kvar: "Reactive, kvar",
  s_max_kva: "Inverter, kVA",
  capacity_kwh: "Capacity, kWh",
  soc_min: "Least level",
  soc_max: "Most level",
  soc_init: "Starts at",
  soc_final: "Ends at least",
  efficiency: "Efficiency",
  cost_per_kwh: "Cost per kWh",
  energy_kwh: "Energy, kWh",
  arrive: "Arrives",
  depart: "Departs",
};
const isMadeUp = (device) => device.note?.startsWith("STARTER");

export function editDevices(form, saved) {
  const { devices: stored, kinds } = JSON.parse(form.querySelector("script").textContent);
  const [list, save, undo] = ["ol", ".primary", "[data-undo]"].map((selector) => form.querySelector(selector));
  // Unsaved rows outlive a new version of the forecasts, but not other devices.
  const [key, basis] = [`devices ${form.dataset.name}`, JSON.stringify(stored)];
  const draft = JSON.parse(sessionStorage.getItem(key));
  let devices = draft?.basis === basis ? draft.devices : structuredClone(stored);

  function changed() {
    undo.hidden = save.disabled = JSON.stringify(devices) === basis;
    if (save.disabled) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify({ basis, devices }));
  }

  function row(device, index) {
    const kind = kinds[device.type] ?? { usual: [], columns: [] };
    const redraw = (focused) => {
      item.replaceWith((item = row(device, index)));
      list.children[index].querySelector(`[name="${focused}"]`).focus();
      changed();
    };
    const field = (column, label = LABELS[column] ?? column) => {
      const oninput = ({ target }) => ((device[column] = target.value), changed());
      return make("label", { title: column }, label, make("input", { name: column, value: device[column] ?? "", oninput, autocomplete: "off" }));
    };
    const retype = ({ target }) => {
      device.type = target.value;
      for (const column of Object.keys(device)) if (![...PLACE, ...kinds[device.type].columns].includes(column)) delete device[column];
      redraw("type");
    };
    const types = Object.entries(kinds).map(([name, { noun }]) => new Option(noun, name, false, name === device.type));
    const shown = [...new Set([...kind.columns, ...Object.keys(device)])].filter(
      (column) => !PLACE.includes(column) && (column in device || kind.usual.includes(column)),
    );
    const others = kind.columns.filter((column) => !shown.includes(column)).map((column) => new Option(LABELS[column] ?? column, column));
    const add = ({ target }) => ((device[target.value] = ""), redraw(target.value));
    const own = () => (delete device.note, redraw("name"));
    const remove = () => (devices.splice(index, 1), draw(), form.querySelector("[data-add]").focus());
    let item = make(
      isMadeUp(device) ? "li.made-up" : "li",
      { role: "group", ariaLabel: `Row ${index + 1}` },
      make("div.place", {}, field("name", "Name"), make("label", {}, "Type", make("select", { name: "type", onchange: retype }, types)), field("bus", "Bus")),
      make("div.ratings", {}, shown.map((column) => field(column))),
      make(
        "div.ends",
        {},
        make("select.more", { ariaLabel: "Add a column", onchange: add }, new Option("More…", ""), others),
        make("button.quiet", { type: "button", ariaLabel: `Remove ${device.name ?? "this device"}`, onclick: remove }, icon("remove")),
      ),
      isMadeUp(device) &&
        make("p.row", {}, make("span.tag.warn", {}, "Made up"), "Put in your own figures, or remove it.", make("button.quiet", { type: "button", onclick: own }, "These figures are mine")),
    );
    return item;
  }

  function draw() {
    list.replaceChildren(...devices.map(row));
    changed();
  }

  form.querySelector("[data-add]").onclick = () => {
    devices.push({ type: "pv" in kinds ? "pv" : Object.keys(kinds)[0] });
    draw();
    list.lastChild.querySelector("input").focus();
  };
  undo.onclick = () => ((devices = structuredClone(stored)), draw(), show(form));
  form.onsubmit = () =>
    busy(form, "Checking the devices", async () => {
      const feeder = await call(form.dataset.devices, devices).catch((error) => {
        const number = error.message.match(/row (\d+)/)?.[1];
        [...list.children].forEach((item, index) => item.classList.toggle("faulty", index + 1 === Number(number)));
        throw error;
      });
      sessionStorage.removeItem(key);
      await saved(feeder);
    });
  draw();
}
