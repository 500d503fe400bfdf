// Playing: offering the legal moves, and pacing the agents.

import { $, ask, draw, drawLog, element, explode, highlight, named, pause, say } from "./board.js";
import { openSetup } from "./setup.js";

let state;
let epoch = 0; // counts the user's commands, so that a newer one cuts an animation short
let touched = null; // with no hovering on a touch screen, the first tap on a marble previews
let focused = null; // where the keyboard was, to put it back after drawing

function preview(choice) {
  highlight("taken", choice?.takes ?? []);
  say(choice?.explanation || state.instruction);
}

function button(choice) {
  const parts = choice.label.map((part) =>
    typeof part === "string" ? part : element("span", { innerHTML: state.marbles[part], ariaHidden: "true" }).firstChild,
  );
  const made = element("button", {}, ...parts);
  if (choice.label.some(Number.isInteger)) made.ariaLabel = choice.name;
  Object.assign(made.dataset, { name: choice.name, verb: choice.verb });
  $("choices").append(made);
  return made;
}

function offer(choice) {
  const target = choice.label.length ? button(choice) : named(choice.name);
  target.classList.add("legal");
  if (!choice.label.length) {
    target.setAttribute("role", "button");
    // The marbles are one stop for Tab; the arrows move among them.
    target.tabIndex = choice.verb === "cell" && choice !== state.choices[0] ? -1 : 0;
    target.onkeydown = (event) => onKey(event, choice);
  }
  target.addEventListener("focus", () => preview(choice));
  target.onpointerenter = () => preview(choice);
  target.onpointerleave = (event) => event.pointerType !== "touch" && preview(null);
  target.onclick = (event) => {
    const needsPreview = choice.explanation && ["cell", "drink"].includes(choice.verb);
    if (event.pointerType === "touch" && needsPreview && touched !== choice) {
      touched = choice;
      say(`${choice.explanation.replace(/\.?$/, ".")} Tap again to play it.`);
    } else {
      move(choice, event.detail === 0);
    }
  };
}

function onKey(event, choice) {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] }[event.key];
  if (event.key === "Enter" || event.key === " ") {
    move(choice, true);
  } else if (step) {
    const place = (name) => named(name).getBoundingClientRect();
    const from = place(choice.name);
    const distance = ({ name }) => {
      const [dx, dy] = [place(name).x - from.x, from.y - place(name).y];
      const ahead = dx * step[0] + dy * step[1];
      return ahead > 10 ? ahead + 3 * Math.abs(dx * step[1] + dy * step[0]) : Infinity;
    };
    const others = state.choices.filter((other) => other.verb === choice.verb && distance(other) < Infinity);
    const [nearest] = others.sort((a, b) => distance(a) - distance(b));
    if (nearest) named(nearest.name).focus();
  } else {
    return;
  }
  event.preventDefault();
}

function show(next) {
  state = next;
  const people = state.setup.seats.flatMap((player, seat) => (player === "human" ? [seat] : []));
  draw(state, people.includes(state.seat) && matchMedia("(max-width: 700px)").matches ? state.seat : people[0]);
  drawLog(state, (name) => [name]);
  $("choices").replaceChildren();
  state.choices.forEach(offer);
  const offered = (...verbs) => state.choices.some((choice) => verbs.includes(choice.verb));
  $("dispenser").classList.toggle("choosing", offered("cell"));
  $("supply").classList.toggle("choosing", offered("draft", "draw"));
  $("undo").disabled = !state.can_undo;
  $("hint").disabled = !state.choices.length;
  const last = state.log.at(-1);
  say(state.instruction || (last ? `${state.names[last.seat]}: ${last.move}` : ""));
  if (state.over) say("Save the game to go through it with the champion.");
  if (focused && state.choices.length) (document.querySelector(`.legal[data-name="${focused}"]`) ?? named(state.choices[0].name)).focus();
}

// Show the answer to a command, then the agents' moves one by one.
async function follow(request) {
  const mine = ++epoch;
  document.body.ariaBusy = "true";
  try {
    for (let next = await request; ; next = await ask("move", { version: state.version })) {
      await explode(next);
      if (mine !== epoch) return;
      show(next);
      if (!state.agent_to_move) break;
      await pause(700);
      if (mine !== epoch) return;
    }
  } catch (error) {
    if (mine !== epoch) return;
    const current = await ask("state").catch(() => state);
    if (current.version !== state.version) return follow(current); // another tab has moved
    show(current);
    say(error.message, true);
  }
  document.body.ariaBusy = "false";
}

function move(choice, byKeyboard) {
  if (document.body.ariaBusy === "true") return;
  focused = byKeyboard ? choice.name : null;
  follow(ask("move", { version: state.version, move: choice.name }));
}

async function hint() {
  const { adviser, move: name } = await ask("hint", {});
  highlight("hinted", [name]);
  say(`The ${adviser} would play ${name}, ringed in green.`);
}

async function save() {
  const { path } = await ask("save", {});
  say(`Saved. To go through it: potion replay ${path}`);
}

export function startPlaying(first) {
  const reporting = (command) => () => command().catch((error) => say(error.message, true));
  $("hint").onclick = reporting(hint);
  $("save").onclick = reporting(save);
  $("undo").onclick = () => follow(ask("undo", {}));
  $("new").onclick = () => openSetup(state.setup, follow);
  document.onkeydown = (event) => {
    if ($("setup").open || event.ctrlKey || event.metaKey || event.altKey) return;
    ({ h: $("hint"), u: $("undo") })[event.key.toLowerCase()]?.click();
  };
  follow(first);
}
