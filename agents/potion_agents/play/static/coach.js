// A line from the analysis: numbered on the board, listed in words, and walked through.

import { highlight, number } from "./board.js";
import { $, element, say } from "./dom.js";
import { commit } from "./input.js";
import { sentence } from "./story.js";

// `numbered(step, index)` gives the names of the pieces that get a step's number.
export function drawLine(line, numbered = (step) => step.numbered) {
  number(line?.steps.map(numbered) ?? []);
  highlight("hinted", line?.first ?? []);
}

// The box of advice: a heading, and then the steps of any line.
export function drawAdvice(state, heading, line) {
  const steps = line?.steps.map((step) => element("li", {}, ...sentence(state, step.words)));
  const gamble = line?.gamble ? [element("p", { className: "gamble" }, line.gamble)] : [];
  $("coach").replaceChildren(...heading, ...gamble, ...(line ? [element("ol", { className: "steps" }, ...steps)] : []));
  $("coach").scrollTop = 0;
}

export const isWalking = () => document.body.classList.contains("walking");

export function stopWalking() {
  document.body.classList.remove("walking");
}

// Show the board before each step of the line, and after the last. `onClose` draws the real one.
export function walk(state, line, title, onClose) {
  const count = line.steps.length;
  function show(index) {
    const step = line.steps[index];
    $("dispenser").innerHTML = (step ?? line.end).dispenser;
    $("desk").innerHTML = (step ?? line.end).desk;
    number([]);
    highlight("taken", step?.takes ?? []);
    highlight("hinted", step?.clicks ?? []);
    $("status").textContent = step ? `${title}: step ${index + 1} of ${count}` : `${title}: the outcome`;
    say(...(step ? sentence(state, step.words) : ["Marbles that are hidden now are left out."]));
    $("walk-back").onclick = () => show(Math.max(0, index - 1));
    $("walk-next").onclick = () => show(Math.min(count, index + 1));
    const items = $("coach").querySelectorAll(".steps li");
    items.forEach((item, place) => item.classList.toggle("current", place === index));
    if (step) $("coach").scrollTop = items[index].offsetTop - $("coach").clientHeight / 2;
  }
  $("walk-close").onclick = (event) => {
    commit(event);
    onClose();
    document.querySelector("[data-mode]:not([hidden]) > :is(#step-through, #better)").focus({ preventScroll: true });
  };
  document.body.classList.add("walking");
  show(0);
  $("walk-next").focus({ preventScroll: true });
}

addEventListener("keydown", (event) => {
  const button = { ArrowLeft: "walk-back", ArrowRight: "walk-next", Escape: "walk-close" }[event.key];
  if (!isWalking() || !button || $("setup").open) return;
  $(button).click();
  event.stopImmediatePropagation();
}, true);
