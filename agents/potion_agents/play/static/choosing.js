// Turning clicks on the board into a move. The server lists what must be clicked for each.

import { highlight, named } from "./board.js";
import { isWalking } from "./coach.js";
import { $, element, say } from "./dom.js";
import { commit } from "./input.js";
import { marble } from "./story.js";

// What the keyboard goes to after a move: the first of these that is open. The rest are optional.
const NEXT = ["cell", "draft", "draw", "end", "keep", "place", "exchange", "opponent", "done", "drink"];

// `last` is the name of the piece that it was on.
export function focusNext(state, last) {
  const verb = NEXT.find((verb) => state.choices.some((choice) => choice.verb === verb));
  const names = state.choices.filter((choice) => choice.verb === verb).map(({ clicks }) => clicks[0]);
  const [target = $("review")] = names.length ? named(names.includes(last) ? last : names[0]) : [];
  target.focus({ preventScroll: true });
}

// The names that a choice still needs after these pieces, or null if it has no use for one of them.
function missing(choice, pieces) {
  const names = [...choice.clicks];
  for (const { dataset } of pieces) {
    if (!names.includes(dataset.name)) return null;
    names.splice(names.indexOf(dataset.name), 1);
  }
  return names;
}

function makeButtons(state) {
  const byName = new Map(state.choices.filter(({ label }) => label.length).map((choice) => [choice.clicks.at(-1), choice]));
  const buttons = [...byName].map(([name, { label, verb }]) => {
    const parts = label.map((part) => (typeof part === "string" ? element("span", {}, part) : marble(state, part)));
    const button = element("button", {}, ...parts);
    Object.assign(button.dataset, { name, verb });
    return button;
  });
  $("choices").replaceChildren(...buttons);
  return buttons;
}

// `play(choice)` is called once the clicks make a move. `idle()` gives the usual message.
export function offer(state, play, idle) {
  const buttons = makeButtons(state);
  let selected = [];
  let touched = null; // with no hovering on a touch screen, the first tap only previews

  // The selection with this piece, less the earliest ones if they do not go with it.
  function adding(piece) {
    const pieces = [...selected, piece];
    while (!state.choices.some((choice) => missing(choice, pieces))) pieces.shift();
    return pieces;
  }
  const completed = (pieces) => state.choices.find((choice) => missing(choice, pieces)?.length === 0);

  // Once a marble is chosen, a hole that it does not fit is shut, or another would be spent on it.
  function isOpen(piece) {
    const held = selected.findLast(({ dataset }) => dataset.name.startsWith("held"))?.dataset.name;
    const fillings = state.choices.filter(({ spends, clicks }) => spends && clicks.at(-1) === piece.dataset.name);
    return !held || !fillings.length || fillings.some(({ spends }) => spends === held);
  }

  function preview(piece) {
    if (isWalking()) return;
    const choice = piece && isOpen(piece) && !selected.includes(piece) && completed(adding(piece));
    highlight("taken", choice?.takes ?? []);
    say(...(choice?.explanation ? [choice.explanation] : idle()));
  }

  function select(pieces) {
    selected = pieces;
    for (const piece of targets.filter((target) => !buttons.includes(target))) {
      piece.classList.toggle("selected", selected.includes(piece));
      piece.classList.toggle("legal", isOpen(piece));
    }
    for (const button of buttons) {
      button.disabled = !completed(adding(button));
      button.classList.toggle("legal", !button.disabled);
    }
  }

  function choose(piece, event) {
    if (selected.includes(piece)) return select(selected.filter((other) => other !== piece));
    if (!isOpen(piece)) return say("The marble that you chose does not fit that hole.");
    const choice = completed(adding(piece));
    if (!choice) return select(adding(piece));
    if (event.pointerType === "touch" && choice.explanation && ["cell", "drink"].includes(choice.verb) && touched !== piece) {
      touched = piece;
      preview(piece);
      return say(`${choice.explanation} Tap again to play it.`);
    }
    commit(event);
    play(choice);
  }

  const names = new Set(state.choices.flatMap((choice) => choice.clicks));
  const targets = [...names].flatMap(named);
  for (const target of targets) {
    if (!buttons.includes(target)) {
      target.setAttribute("role", "button");
      target.ariaLabel = target.querySelector("title")?.textContent ?? target.dataset.name;
      // Each panel is one stop for Tab; the arrows move within it.
      target.tabIndex = target === targets.find((other) => other.ownerSVGElement === target.ownerSVGElement) ? 0 : -1;
      target.onkeydown = (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        choose(target, event);
      };
    }
    target.onclick = (event) => choose(target, event);
    target.addEventListener("focus", () => preview(target));
    target.onpointerenter = () => preview(target);
    target.onpointerleave = (event) => event.pointerType !== "touch" && preview(null);
  }
  select([]);
  $("dispenser").classList.toggle("choosing", state.choices.some(({ verb }) => verb === "cell"));
}
