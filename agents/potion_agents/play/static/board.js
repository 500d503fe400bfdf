// Showing the board that the server sends. The page knows no rules.

import { $, element, shape, signed, table } from "./dom.js";
import { BOARD } from "./input.js";

const paced = (milliseconds) => milliseconds * $("pace").value;
export const pause = (milliseconds) => new Promise((done) => setTimeout(done, paced(milliseconds)));
const mayMove = () => paced(1) > 0 && !matchMedia("(prefers-reduced-motion)").matches;

// The pieces or buttons of this name. Of the desks, only the one in front counts.
export function named(name) {
  return [...document.querySelectorAll(`${BOARD} [data-name="${CSS.escape(name)}"]`)];
}

// A piece for each name. A name that comes twice gives two pieces.
export function pieces(names) {
  const found = new Set();
  for (const name of names) found.add(named(name).find((piece) => !found.has(piece)));
  return [...found].filter(Boolean);
}

export function highlight(className, names) {
  for (const old of document.querySelectorAll(`.${className}`)) old.classList.remove(className);
  for (const piece of pieces(names)) piece.classList.add(className);
}

// Put 1 on the pieces in the first list of names, 2 on those in the second, and so on.
export function number(lists) {
  for (const old of document.querySelectorAll(".badge")) old.remove();
  const onPiece = new Map();
  lists.forEach((names, index) => {
    for (const piece of pieces(names)) {
      if (!piece.ownerSVGElement) {
        piece.append(element("span", { className: "badge" }, index + 1));
        continue;
      }
      const earlier = onPiece.get(piece) ?? 0;
      onPiece.set(piece, earlier + 1);
      const box = piece.getBBox();
      const [x, y] = [box.x + box.width - 6 - 15 * earlier, box.y + 5];
      const digits = shape("text", { x, y: y + 4 }, index + 1);
      piece.ownerSVGElement.append(shape("g", { class: "badge" }, shape("circle", { cx: x, cy: y, r: 8 }), digits));
    }
  });
}

// Burst the marbles that the next state no longer has, one blast after another.
// They are found first, so that an explosion that is cut short cannot touch a later board.
export async function explode({ blasts = [] }) {
  for (const marbles of paced(1) ? blasts.map(pieces) : []) {
    for (const marble of marbles) marble.classList.add("taken");
    await pause(250);
    const burst = [{}, { transform: `scale(${mayMove() ? 1.5 : 1})`, opacity: 0 }];
    for (const marble of marbles) marble.animate(burst, { duration: paced(250), fill: "forwards" });
    await pause(250);
  }
}

function drawResult({ result, names }) {
  const tied = result.some(({ hauls }) => hauls.length);
  const rows = result.map((seat, index) => [
    element(seat.won ? "b" : "span", {}, names[index]),
    seat.potions,
    signed(seat.skills),
    signed(seat.helps),
    element("b", {}, seat.score),
    ...(tied ? [seat.hauls.length ? `took ${seat.hauls.join(", then ")}` : ""] : []),
  ]);
  $("result").replaceChildren(table(["", "Potions", "Skill", "Help", "Score", ...(tied ? ["Tie-break"] : [])], rows));
}

// The server draws the panels, and escapes every name in them. `front` is the seat beside the dispenser.
export function draw(state, front) {
  $("dispenser").innerHTML = state.dispenser;
  $("supply").innerHTML = state.supply;
  $("desk").innerHTML = state.desks[front];
  const others = [...state.desks.slice(front + 1), ...state.desks.slice(0, front)];
  $("others").replaceChildren(...others.map((innerHTML) => element("section", { innerHTML, className: "panel" })));
  $("status").textContent = state.status;
  $("help-cost").textContent = state.help_cost;
  $("skill-points").textContent = state.skill_points;
  $("potions").replaceChildren(...state.potions.map((text) => element("li", {}, text)));

  [$("supply").hidden, $("result").hidden] = [state.over, !state.over];
  if (state.over) drawResult(state);
  // A narrow screen shares its height among the panels, and this one's height varies.
  const height = state.over ? 70 + 30 * state.names.length : $("supply").firstChild.viewBox.baseVal.height;
  document.body.style.setProperty("--supply", height);

  for (const [cell, distance] of Object.entries(mayMove() ? (state.rolls ?? {}) : {})) {
    named(cell)[0]?.animate([{ transform: `translateY(${-distance}px)` }, {}], { duration: paced(300), easing: "ease-in" });
  }
}
