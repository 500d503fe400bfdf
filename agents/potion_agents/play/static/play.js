// Playing: sending moves, pacing the agents, and showing hints.

import { draw, explode, pause } from "./board.js";
import { offer } from "./choosing.js";
import { drawLine, isWalking, listSteps, stopWalking, walk } from "./coach.js";
import { $, ask, clearError, element, notify, percent, report, say, signed } from "./dom.js";
import { commit, moveFocus, onShortcuts } from "./input.js";
import { openSetup } from "./setup.js";
import { drawLog, sentence } from "./story.js";

const narrow = matchMedia("(max-width: 860px)");

let state;
let epoch = 0; // counts the user's commands, so that a newer one cuts an animation short
let focused = null; // where the keyboard was, to put it back after drawing
let hintedSeat = null; // a hint follows its player to the end of the turn
let line = null; // the hinted line that is on the board

const isBusy = () => document.body.ariaBusy === "true";

// With room for all the desks, a person's stays in front while the agents move.
function frontSeat() {
  const isPerson = (seat) => state.setup.seats[seat] === "human";
  if (isPerson(state.seat) || (narrow.matches && !state.over)) return state.seat;
  const last = state.log.findLast(({ seat }) => isPerson(seat))?.seat ?? state.setup.seats.indexOf("human");
  return last < 0 ? state.seat : last;
}

function usualMessage() {
  const turn = state.story.at(-1);
  if (line) return [`Hint, to win ${percent(line.win_chance)}: `, ...sentence(state, line.steps[0].words), "."];
  if (state.instruction) return [state.instruction];
  if (state.over) return ["See where the game was won and lost."];
  return turn ? [`${state.names[turn.seat]} `, ...sentence(state, turn.steps.at(-1).words), "."] : [];
}

function showHint(lines, chosen = lines[0]) {
  line = chosen ?? null;
  drawLine(line);
  say(...usualMessage());
  $("coach").hidden = $("step-through").hidden = !line;
  $("hint").ariaPressed = String(hintedSeat !== null);
  if (!line) return;
  const tabs = lines.map((each, rank) => {
    const onclick = () => {
      if (isWalking()) show({ ...state, rolls: {} });
      showHint(lines, each);
    };
    const label = `${["Best", "2nd", "3rd"][rank]}: ${percent(each.win_chance)}, ${signed(each.margin, 1)}`;
    return element("button", { ariaPressed: String(each === line), title: "Chance of winning, and margin in points", onclick }, label);
  });
  $("coach").replaceChildren(element("div", { className: "tabs" }, ...tabs), listSteps(state, line));
  $("step-through").onclick = (event) => {
    if (isBusy()) return;
    commit(event);
    walk(state, line, "Hint", () => {
      show({ ...state, rolls: {} });
      showHint(lines, chosen);
    });
  };
}

async function fetchHint() {
  const { lines, version } = await ask("hint", {});
  if (version === state.version && hintedSeat !== null) showHint(lines);
}

function show(next) {
  if (next.seat !== hintedSeat || next.over) hintedSeat = null;
  state = next;
  stopWalking();
  draw(state, frontSeat());
  drawLog(state);
  offer(state, move, usualMessage);
  showHint([]);
  $("undo").disabled = !state.can_undo;
  $("hint").disabled = !state.choices.length;
  $("review").hidden = !state.over;
  if (!focused) return;
  const target = [`.legal[data-name="${focused}"]`, "main .legal", "#review:not([hidden])"].map((selector) => document.querySelector(selector));
  target.find(Boolean)?.focus({ preventScroll: true });
}

// Show the answer to a command, then the agents' moves one by one.
async function follow(request) {
  const mine = ++epoch;
  document.body.ariaBusy = "true";
  try {
    let next = await request;
    clearError();
    for (; ; next = await ask("move", { version: state.version })) {
      if (mine === epoch) await explode(next);
      if (mine !== epoch) return;
      show(next);
      if (!state.agent_to_move) break;
      await pause(700);
      if (mine !== epoch) return;
    }
    if (hintedSeat !== null) await fetchHint();
  } catch (error) {
    const current = await ask("state").catch(() => state);
    if (mine !== epoch) return;
    if (current && current.version !== state?.version) return follow(current); // another tab has moved
    if (current) show({ ...current, rolls: {} });
    report(error);
  }
  if (mine === epoch) document.body.ariaBusy = "false";
}

function move(choice, byKeyboard) {
  if (isBusy() || isWalking()) return;
  focused = byKeyboard ? choice.clicks.at(-1) : null;
  $("undo").disabled = false; // already during the explosion
  follow(ask("move", { version: state.version, move: choice.name }));
}

async function toggleHint() {
  if (isWalking()) show({ ...state, rolls: {} });
  hintedSeat = hintedSeat === null ? state.seat : null;
  showHint([]);
  if (hintedSeat === null || isBusy()) return;
  say("The champion is thinking...");
  await fetchHint().catch((error) => {
    hintedSeat = null;
    showHint([]);
    report(error);
  });
}

async function save() {
  const { path } = await ask("save", { game: state.game, moves: state.log.map(({ move }) => move) });
  notify(`Saved as ${path}`);
}

function startNew(first) {
  hintedSeat = null;
  notify("");
  follow(first);
}

export function startPlaying() {
  $("hint").onclick = toggleHint;
  $("save").onclick = () => save().catch(report);
  $("undo").onclick = () => follow(ask("undo", {}));
  $("new").onclick = () => openSetup(state.setup, startNew);
  $("review").onclick = () => {
    history.pushState(null, "", "#move=0");
    location.reload();
  };
  narrow.onchange = () => isBusy() || follow({ ...state, blasts: [], rolls: {} });
  onShortcuts({ h: "hint", u: "undo" }, moveFocus);
  follow(ask("state"));
}
