// The "New game" form. The server judges what is chosen.

import { $, ask, element } from "./dom.js";
import { commit } from "./input.js";

const [BASE_PLAYERS, MAX_PLAYERS] = [4, 6];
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

// Five or six players always have Mandragora. With fewer, the box goes back to what was chosen.
function followSeats(chosen) {
  const box = fields.mandragora;
  box.onchange = () => (chosen = box.checked);
  $("seats").onchange = () => {
    box.disabled = new FormData(form).getAll("seat").filter(Boolean).length > BASE_PLAYERS;
    box.checked = chosen || box.disabled;
  };
  $("seats").onchange();
}

// The server is asked, because the game may have been saved or played on in another tab.
async function mayDiscard() {
  return (await ask("state")).saved || confirm("The current game is not saved. Discard it?");
}

function read() {
  const data = new FormData(form);
  const seats = data.getAll("seat").filter(Boolean);
  const kinds = data.getAll("kind");
  const rules = { skills: fields.skills.value, kinds: kinds.length ? kinds : null };
  for (const name of NUMBERS) rules[name] = fields[name].value ? Number(fields[name].value) : null;
  for (const name of SWITCHES) rules[name] = fields[name].checked;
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
  followSeats(rules.mandragora && seats.length <= BASE_PLAYERS);
  $("setup-error").textContent = "";
  $("start").onclick = commit;
  $("cancel").onclick = () => $("setup").close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      if (!(await mayDiscard())) return;
      onStarted(await ask("new", read()));
      $("setup").close();
    } catch (error) {
      $("setup-error").textContent = error.message;
    }
  };
  $("setup").showModal();
}
