// The "New game" form. The server judges what is chosen.

import { $, ask, element } from "./board.js";

const MAX_PLAYERS = 6;
const NUMBERS = ["countdown", "max_rounds"];
const SWITCHES = ["auto_place", "mandragora", "ectoplasm"];

const form = $("setup").querySelector("form");
const fields = form.elements;
const fill = (id, labels) => $(id).replaceChildren($(id).querySelector("legend"), ...labels);

function seatChooser(players, chosen, seat) {
  const options = players.map((name) => new Option(name, name));
  if (seat >= 2) options.unshift(new Option("nobody", ""));
  const select = element("select", { name: "seat" }, ...options);
  select.value = chosen ?? "";
  return element("label", {}, `${seat + 1} `, select);
}

function read() {
  const data = new FormData(form);
  const seats = data.getAll("seat").filter(Boolean);
  const kinds = data.getAll("kind");
  const rules = { skills: fields.skills.value, kinds: kinds.length ? kinds : null };
  for (const name of NUMBERS) rules[name] = fields[name].value ? Number(fields[name].value) : null;
  for (const name of SWITCHES) rules[name] = fields[name].checked;
  rules.mandragora ||= null; // left to the rules, which bring it in for five or six
  if (rules.ectoplasm) rules.professors = fields.professors.value;
  return { seats, rules };
}

export function openSetup({ seats, players, kinds, rules }, onStarted) {
  fill("seats", Array.from({ length: MAX_PLAYERS }, (_, seat) => seatChooser(players, seats[seat], seat)));
  const box = (value) => element("input", { type: "checkbox", name: "kind", value, checked: rules.kinds?.includes(value) });
  fill("kinds", kinds.map((kind) => element("label", {}, box(kind), ` ${kind}`)));
  for (const name of [...NUMBERS, "skills"]) fields[name].value = rules[name] ?? "";
  for (const name of SWITCHES) fields[name].checked = rules[name];
  fields.professors.value = rules.professors.length > 1 ? "both" : rules.professors[0];
  $("setup-error").textContent = "";
  $("cancel").onclick = () => $("setup").close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      onStarted(await ask("new", read()));
      $("setup").close();
    } catch (error) {
      $("setup-error").textContent = error.message;
    }
  };
  $("setup").showModal();
}
