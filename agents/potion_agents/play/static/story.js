// The game in words, with marbles and tiles among them.

import { $, element, keepingFocus } from "./dom.js";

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
  const [top, wasAtEnd] = [log.scrollTop, log.scrollTop + log.clientHeight > log.scrollHeight - 20];
  const before = log.querySelector(".current")?.id;
  keepingFocus(() => log.replaceChildren(...lines));
  // It follows the game, but stays where it is for someone who is reading back.
  const current = log.querySelector(".current");
  const isInView = current && current.offsetTop >= top && current.offsetTop + current.offsetHeight <= top + log.clientHeight;
  if (current) log.scrollTop = isInView || current.id === before ? top : current.offsetTop - log.clientHeight / 3;
  else log.scrollTop = wasAtEnd || before ? log.scrollHeight : top;
}
