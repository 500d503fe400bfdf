// Habits of the mouse and the keyboard that hold all over the page.

import { $ } from "./dom.js";

export const BOARD = ":is(#dispenser, #supply, #desk, #choices)";

let committed = null; // the last click, if it changed what lies under the pointer

// The second half of a double click would land on whatever has taken the first one's place.
export function commit(event) {
  committed = event?.detail ? event : null;
}

// For a button that a double click must not press twice.
export const once = (run) => (event) => {
  commit(event);
  run();
};

addEventListener("click", (event) => {
  const near = committed && Math.hypot(event.clientX - committed.clientX, event.clientY - committed.clientY) < 12;
  if (near && (event.detail > 1 || event.timeStamp - committed.timeStamp < 300)) {
    event.stopImmediatePropagation();
    event.preventDefault();
  } else {
    committed = null;
  }
}, true);

// Likewise a key that is held down, unless it only moves about.
addEventListener("keydown", (event) => {
  const presses = ["Enter", " "].includes(event.key) && event.target.closest(`${BOARD}, nav`);
  if (!event.repeat || $("setup").open || !(presses || /^[a-z]$/i.test(event.key))) return;
  event.stopImmediatePropagation();
  event.preventDefault();
}, true);

// `buttons` has the id of a button for each key. The slider and the Pace list keep their own arrows.
export function onShortcuts(buttons, onOtherKey = () => {}) {
  document.onkeydown = (event) => {
    const isOwnKey = event.key.startsWith("Arrow") && event.target.matches("input, select");
    if ($("setup").open || event.ctrlKey || event.metaKey || event.altKey || isOwnKey) return;
    const id = buttons[event.key.toLowerCase()];
    if (!id) return onOtherKey(event);
    event.preventDefault();
    $(id).click();
  };
}

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function centre(target) {
  const box = target.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}

// Move the focus to the nearest piece or button that lies in an arrow's direction.
export function moveFocus(event) {
  const direction = DIRECTIONS[event.key];
  if (!direction) return;
  const targets = [...document.querySelectorAll("g.legal, button:enabled")].filter((target) => target.getClientRects().length);
  const from = centre(event.target);
  const distance = (target) => {
    const [dx, dy] = centre(target).map((place, axis) => place - from[axis]);
    const ahead = dx * direction[0] + dy * direction[1];
    return ahead > 8 ? ahead + 3 * Math.abs(dx * direction[1] + dy * direction[0]) : Infinity;
  };
  const [nearest] = targets.includes(event.target)
    ? targets.filter((target) => distance(target) < Infinity).sort((a, b) => distance(a) - distance(b))
    : document.querySelectorAll(".legal");
  nearest?.focus();
  event.preventDefault();
}
