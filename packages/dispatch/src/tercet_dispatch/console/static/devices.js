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
  q_min_kvar: "Least kvar",
  p_min_kw: "Least, kW",
  p_init_kw: "Before, kW",
  ramp_kw_per_h: "Ramp, kW/h",
  charge_max_kw: "Charge, kW",
  discharge_max_kw: "Discharge, kW",
  owed_kwh: "Owed, kWh",
  lend_kwh: "Lends, kWh",
  power_factor: "Power factor",
  cost_per_kw2h: "Cost per kW²h",
  cost_tiers: "Cost tiers",
  no_load_cost: "Idle cost per h",
  start_cost: "Cost per start",
  min_up_h: "Least run, h",
  min_down_h: "Least rest, h",
  on_init: "On before",
  hours_init: "Been so for, h",
  co2_kg_per_kwh: "CO₂, kg/kWh",
  profile: "Profile",
  controllable: "Controllable",
};
const isMadeUp = (device) => device.note?.startsWith("STARTER");

// Unsaved rows, with what has changed under them since: new forecasts, for one, can clear a device's profile.
function carriedOver({ basis, devices }, stored) {
  const [before, now] = [JSON.parse(basis), stored].map((rows) => new Map(rows.map((row) => [row.name, row])));
  const kept = devices.flatMap((device) => {
    const [old, fresh] = [before.get(device.name), now.get(device.name)];
    if (!old) return [device];
    const changes = Object.keys({ ...old, ...device }).filter((column) => device[column] !== old[column]);
    if (!fresh) return changes.length ? [device] : [];
    return [JSON.parse(JSON.stringify({ ...fresh, ...Object.fromEntries(changes.map((column) => [column, device[column]])) }))];
  });
  return [...kept, ...structuredClone(stored).filter(({ name }) => !before.has(name) && !devices.some((device) => device.name === name))];
}

export function editDevices(form, saved) {
  const { devices: stored, kinds } = JSON.parse(form.querySelector("script").textContent);
  const [list, save, undo] = ["ol", ".primary", "[data-undo]"].map((selector) => form.querySelector(selector));
  const [key, basis] = [`devices ${form.dataset.name}`, JSON.stringify(stored)];
  const draft = JSON.parse(sessionStorage.getItem(key));
  let devices = draft ? carriedOver(draft, stored) : structuredClone(stored);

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
