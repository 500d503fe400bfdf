// The game in words, with marbles and tiles among them.

import { $, element } from "./dom.js";

export const marble = (state, colour) => element("span", { innerHTML: state.marbles[colour], className: "marble", ariaHidden: "true" });

export function sentence(state, words) {
  return words.map((word) => {
    if (word.marble !== null) return element("span", { className: "marbles" }, marble(state, word.marble), word.text);
    if (!word.tile) return word.text;
    const tile = element("span", { className: "tile" }, word.text);
    tile.style.background = word.tile;
    return tile;
  });
}

function when({ phase, round }) {
  return { draft: "Draft", tiebreak: "Tie-break" }[phase] ?? `Round ${round}`;
}

// A line for each turn. `wrap(step, nodes)` may make a step a link, and `note(turn)` add to a line.
export function drawLog(state, wrap = (_, nodes) => nodes, note = () => []) {
  const lines = state.story.map((turn, index) => {
    const heading = index && when(state.story[index - 1]) === when(turn) ? [] : [element("h3", {}, when(turn))];
    const steps = turn.steps.flatMap((step, place) => [place ? "; " : " ", ...wrap(step, sentence(state, step.words))]);
    return element("li", {}, ...heading, element("b", {}, state.names[turn.seat]), ...steps, ". ", ...note(turn));
  });
  const log = $("log");
  log.replaceChildren(...lines);
  const current = log.querySelector(".current");
  log.scrollTop = current ? current.offsetTop - log.clientHeight / 3 : log.scrollHeight;
}
