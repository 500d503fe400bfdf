// The "New game" form, and the earlier games beneath it. The server judges what is chosen.

import { $, element } from "./dom.js";
import { commit } from "./input.js";
import { addressOf, ask } from "./server.js";

const [BASE_PLAYERS, MAX_PLAYERS, KINDS_IN_PLAY] = [4, 6, 6];
const NUMBERS = ["countdown", "max_rounds", "help_cost", "skill_points"];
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

// Five or six players always have Mandragora and all the potions. With fewer, the boxes are as chosen.
function followSeats(chosen) {
  const box = fields.mandragora;
  box.onchange = () => (chosen = box.checked);
  $("seats").onchange = () => {
    box.disabled = new FormData(form).getAll("seat").filter(Boolean).length > BASE_PLAYERS;
    box.checked = chosen || box.disabled;
    $("kinds").disabled = box.disabled;
  };
  $("seats").onchange();
}

async function listOthers(game) {
  const others = await ask(`others?game=${game}`).catch(() => []);
  $("earlier").hidden = !others.length;
  $("games").replaceChildren(...others.map(({ game, title }) => element("li", {}, element("a", { href: addressOf(game) }, title))));
}

function read() {
  const data = new FormData(form);
  const seats = data.getAll("seat").filter(Boolean);
  const kinds = data.getAll("kind");
  if (kinds.length && kinds.length < KINDS_IN_PLAY) throw new Error("Tick at least six potions, or none.");
  const rules = { skills: fields.skills.value, kinds: kinds.length ? kinds : null };
  for (const name of NUMBERS) rules[name] = fields[name].value ? Number(fields[name].value) : null;
  for (const name of SWITCHES) rules[name] = fields[name].checked;
  if (rules.ectoplasm) rules.professors = fields.professors.value;
  return { seats, rules };
}

// `start(setup)` throws what the server has against it.
export function openSetup({ game, setup: { seats, players, kinds, rules } }, start) {
  listOthers(game);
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
      await start(read());
      $("setup").close();
    } catch (error) {
      $("setup-error").textContent = error.message;
    }
  };
  $("setup").showModal();
}
