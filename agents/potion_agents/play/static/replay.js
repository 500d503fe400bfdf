// Stepping through a record, with the review of each turn.

import { draw, explode, highlight, pause } from "./board.js";
import { drawChart } from "./chart.js";
import { drawAdvice, drawLine, stopWalking, walk } from "./coach.js";
import { $, clearPassing, clickable, element, percent, report, say, signed, table } from "./dom.js";
import { commit, once, onShortcuts } from "./input.js";
import { addressOf, ask, shown } from "./server.js";
import { drawLog, sentence } from "./story.js";

let reviewed; // the game and its moves
let state;
let wanted = 0; // the move last asked for
let epoch = 0; // counts the requests, so that only the last one is shown
let running = false;

const isMarked = (turn) => turn && turn.grade !== "good";
const isCurrent = (step) => step.at <= state.at && state.at < step.end;
const currentTurn = () => state.at < state.log.length && state.turns.findLast((turn) => turn.at <= state.at);
const gradeOf = (turn) => element("span", { className: `grade ${turn.grade}` }, turn.grade);
const costOf = (turn) => `lost ${percent(turn.chance_lost)} and ${turn.points_lost.toFixed(1)} points`;
const luckOf = ({ luck }) => `${signed(Math.round(100 * luck))}%`;

function linkToStep(step, nodes) {
  const link = element("a", { className: isCurrent(step) ? "current" : "" }, ...nodes);
  return [clickable(link, `step-${step.at}-${step.end}`, () => jump(step.at))];
}

function noteOn({ steps }) {
  const turn = state.turns.find(({ at }) => at === steps[0].at);
  const luck = turn && Math.abs(turn.luck) >= 0.005 ? [element("span", { className: "luck" }, ` luck ${luckOf(turn)}`)] : [];
  if (!isMarked(turn)) return luck;
  return [clickable(element("a", {}, gradeOf(turn), ` ${costOf(turn)}`), `note-${turn.at}`, () => jump(turn.departure)), ...luck];
}

function drawSummary() {
  if (!state.summary) return;
  const rows = state.summary.map(({ name, grades, points_lost, luck }) => [
    name, grades.inaccuracy, grades.mistake, grades.blunder, points_lost.toFixed(1), luckOf({ luck }),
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
  $("branch").disabled = state.over;
  if (!step) return say(state.ending ?? "The record ends here.");
  say(...(isMarked(turn) ? [gradeOf(turn), " "] : []), `Next, ${state.names[state.seat]} `, ...sentence(state, step.words), ".");
  highlight("taken", [state.log[state.at].move]);
  if (!turn) return;
  const account = ` From a chance of ${percent(turn.chance)}, this turn ${costOf(turn)}. Its luck was ${luckOf(turn)}.`;
  const where = state.at === turn.departure ? " From here, better:" : ` Better, from move ${turn.departure + 1}:`;
  drawAdvice(state, [element("p", {}, gradeOf(turn), account, isMarked(turn) ? where : "")], state.better);
  if (isMarked(turn) && state.at === turn.departure) drawLine(state.better);
}

function show(next) {
  state = next;
  stopWalking();
  draw(state, state.seat);
  drawChart(state, jump);
  drawSummary();
  drawVerdict();
  drawLog(state, linkToStep, noteOn); // last, since it gets the height that the rest leave
  if (!state.over) $("status").prepend(`Move ${state.at + 1}: `);
  Object.assign($("position"), { max: state.log.length, value: state.at });
}

// The address holds the move, so that a reload comes back to it.
let remembering;
function remember(at) {
  const write = () => history.replaceState(null, "", addressOf(reviewed.game, at));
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
  wanted = at = Math.max(0, Math.min(reviewed.moves.length, at));
  remember(at);
  document.body.ariaBusy = "true";
  try {
    const next = await ask("review", { ...reviewed, at });
    const isNextMove = at === state?.at + 1;
    if (isNextMove && mine === epoch) await explode(next);
    if (mine !== epoch) return;
    clearPassing();
    show(isNextMove ? next : { ...next, rolls: {} });
    if (!next.summary && $("judging").hidden) startJudging(); // a restarted server has no review yet
  } catch (error) {
    if (mine !== epoch) return;
    setRunning(false);
    if (!state) throw error;
    wanted = state.at;
    show({ ...state, rolls: {} });
    report(error);
  }
  document.body.ariaBusy = String(!$("judging").hidden);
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

// The board can be stepped through meanwhile.
async function judge() {
  $("judging").hidden = false;
  for (;;) {
    const { done, total } = await ask("judge", reviewed);
    if (done === total) break;
    Object.assign($("judging").querySelector("progress"), { max: total, value: done });
  }
  $("judging").hidden = true;
  $("log").replaceChildren(); // so that it finds the current step again, among the notes
  await go(wanted);
}

const startJudging = () => judge().catch((error) => report(error, { label: "Try again", run: startJudging }));

async function branch() {
  const { game } = await ask("branch", { ...reviewed, at: state.at });
  location.assign(addressOf(game));
}

export async function startReplay(game, firstMove) {
  reviewed = shown(game);
  await go(firstMove);
  $("back").onclick = () => jump(wanted - 1);
  $("forward").onclick = () => jump(wanted + 1);
  $("run").onclick = run;
  $("better").onclick = walkBetterTurn;
  $("next-error").onclick = () => nextError() && jump(nextError().departure);
  $("position").oninput = () => jump(Number($("position").value));
  $("branch").onclick = once(() => branch().catch(report));
  Object.assign($("leave"), { hidden: !game.played, onclick: () => location.assign(addressOf(game.game)) });
  onShortcuts({ arrowleft: "back", arrowright: "forward", n: "next-error", b: "better" });
  await startJudging();
}
