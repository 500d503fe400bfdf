// Stepping through a record, with the review of each turn.

import { draw, explode, highlight, pause } from "./board.js";
import { drawChart } from "./chart.js";
import { drawLine, listSteps, stopWalking, walk } from "./coach.js";
import { $, ask, clearError, element, percent, report, say, signed, table } from "./dom.js";
import { commit, onShortcuts } from "./input.js";
import { drawLog, sentence } from "./story.js";

let state;
let wanted = 0; // the move last asked for
let epoch = 0; // counts the requests, so that only the last one is shown
let running = false;

const isMarked = (turn) => turn && turn.grade !== "good";
const isCurrent = (step) => step.at <= state.at && state.at < step.end;
const currentTurn = () => state.at < state.log.length && state.turns.findLast((turn) => turn.at <= state.at);
const gradeOf = (turn) => element("span", { className: `grade ${turn.grade}` }, turn.grade);
const costOf = (turn) => `lost ${percent(turn.chance_lost)} and ${turn.points_lost.toFixed(1)} points`;

function linkToStep(step, nodes) {
  return [element("a", { className: isCurrent(step) ? "current" : "", onclick: () => jump(step.at) }, ...nodes)];
}

function noteOn({ steps }) {
  const turn = state.turns.find(({ at }) => at === steps[0].at);
  return isMarked(turn) ? [element("a", { onclick: () => jump(turn.departure) }, gradeOf(turn), ` ${costOf(turn)}`)] : [];
}

function drawSummary() {
  const rows = state.summary.map(({ name, grades, points_lost, luck }) => [
    name, grades.inaccuracy, grades.mistake, grades.blunder, points_lost.toFixed(1), `${signed(100 * luck)}%`,
  ]);
  const grades = ["inaccuracy", "mistake", "blunder"].map((grade) => gradeOf({ grade }));
  $("summary").replaceChildren(table(["", ...grades, "Points lost", "Luck"], rows));
}

function drawVerdict() {
  const turn = currentTurn();
  const step = state.story.flatMap(({ steps }) => steps).find(isCurrent);
  $("coach").hidden = !turn;
  $("better").disabled = !isMarked(turn);
  $("next-error").disabled = !nextError();
  if (!turn) return say("The record ends here.");
  say(...(isMarked(turn) ? [gradeOf(turn), ` ${costOf(turn)}. `] : []), `Next, ${state.names[turn.seat]} `, ...sentence(state, step.words), ".");
  highlight("taken", [state.log[state.at].move]);
  if (!isMarked(turn)) return $("coach").replaceChildren(element("p", {}, gradeOf(turn), ` This turn ${costOf(turn)}.`));
  const where = state.at === turn.departure ? "From here, better" : `Better, from move ${turn.departure + 1}`;
  $("coach").replaceChildren(element("p", {}, gradeOf(turn), ` It ${costOf(turn)}. ${where}:`), listSteps(state, state.better));
  if (state.at === turn.departure) drawLine(state.better);
}

function show(next) {
  state = next;
  stopWalking();
  draw(state, state.seat);
  drawLog(state, linkToStep, noteOn);
  drawChart(state, jump);
  drawSummary();
  drawVerdict();
  if (!state.over) $("status").prepend(`Move ${state.at + 1}: `);
  Object.assign($("position"), { max: state.log.length, value: state.at });
}

// The address holds the move, so that a reload comes back to it.
let remembering;
function remember(at) {
  const write = () => history.replaceState(null, "", `#move=${at}`);
  // Browsers limit how often a page may do this, so a dragged slider waits.
  if (!remembering) write();
  clearTimeout(remembering);
  remembering = setTimeout(() => {
    write();
    remembering = null;
  }, 150);
}

async function go(at) {
  const mine = ++epoch;
  wanted = at = Math.max(0, Math.min(state.log.length, at));
  remember(at);
  document.body.ariaBusy = "true";
  try {
    const next = await ask(`review/state?at=${at}`);
    const isNextMove = at === state.at + 1;
    if (isNextMove && mine === epoch) await explode(next);
    if (mine !== epoch) return;
    clearError();
    show(isNextMove ? next : { ...next, rolls: {} });
  } catch (error) {
    if (mine !== epoch) return;
    setRunning(false);
    wanted = state.at;
    show({ ...state, rolls: {} });
    report(error);
  }
  document.body.ariaBusy = "false";
}

function setRunning(on) {
  running = on && Symbol("this run");
  $("run").textContent = on ? "Pause" : "Play";
}

function jump(at) {
  setRunning(false);
  return go(at);
}

async function run() {
  setRunning(!running);
  const mine = running;
  while (running && running === mine) {
    await go(wanted + 1);
    if (wanted === state.log.length) setRunning(false);
    await pause(700);
  }
}

const nextError = () => state.turns.find((turn) => isMarked(turn) && turn.departure > wanted);

async function walkBetterTurn(event) {
  commit(event);
  const { departure } = currentTurn();
  await jump(departure);
  if (wanted === departure && state.at === departure) walk(state, state.better, "Better turn", () => show({ ...state, rolls: {} }));
}

async function waitForReview() {
  $("status").textContent = "The champion is reviewing the game...";
  const bar = element("progress", { value: 0 });
  say(bar);
  for (;;) {
    const { done, total } = await ask("review/progress", {});
    if (done === total) return total;
    Object.assign(bar, { max: total, value: done });
  }
}

export async function startReplay(firstMove) {
  wanted = Math.min(firstMove, await waitForReview());
  show({ ...(await ask(`review/state?at=${wanted}`)), rolls: {} });
  document.body.ariaBusy = "false";
  $("back").onclick = () => jump(wanted - 1);
  $("forward").onclick = () => jump(wanted + 1);
  $("run").onclick = run;
  $("better").onclick = walkBetterTurn;
  $("next-error").onclick = () => nextError() && jump(nextError().departure);
  $("position").oninput = () => jump(Number($("position").value));
  onShortcuts({ arrowleft: "back", arrowright: "forward", n: "next-error", b: "better" });
}
