// Stepping through a record, with the adviser's opinion.

import { $, ask, draw, drawLog, element, explode, highlight, pause, say } from "./board.js";

const LINES = [["#6b4fa8", "none"], ["#b8431c", "6 3"], ["#0f6f78", "2 2"], ["#6f6579", "8 3 2 3"]];
const CHART = { width: 330, height: 110, left: 32, top: 8 };

let state;
let wanted = 0; // the move last asked for; answers about any other are out of date
let running = false;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function drawChart() {
  const { chances, names, log, at } = state;
  if (!chances.length) {
    $("chart").replaceChildren("There is no win estimate: no turn starts in this record.");
    return;
  }
  const x = (move) => CHART.left + ((CHART.width - CHART.left) * move) / Math.max(1, log.length);
  const y = (chance) => CHART.top + (CHART.height - 2 * CHART.top) * (1 - chance);
  const grid = [0, 0.5, 1].flatMap((chance) => [
    shape("path", { d: `M${x(0)} ${y(chance)}H${CHART.width}`, stroke: "#d5c9b1" }),
    shape("text", { x: x(0) - 4, y: y(chance) + 3, "font-size": 10, "text-anchor": "end", fill: "#6f6579" }, `${100 * chance}%`),
  ]);
  const lines = names.map((_, seat) => {
    const points = chances.map((moment) => `${x(moment.at)},${y(moment.seats[seat])}`).join(" ");
    return shape("polyline", { points, fill: "none", stroke: LINES[seat][0], "stroke-dasharray": LINES[seat][1], "stroke-width": 2 });
  });
  const cursor = shape("path", { d: `M${x(at)} 0V${CHART.height}`, stroke: "#f0b429", "stroke-width": 2 });
  const now = chances.findLast((moment) => moment.at <= at) ?? chances[0];
  const legend = names.map((name, seat) => {
    const entry = element("b", {}, `${name} ${Math.round(100 * now.seats[seat])}%\u2003`);
    entry.style.color = LINES[seat][0];
    return entry;
  });
  $("chart").replaceChildren(
    element("h2", {}, "The champion's win estimate"),
    shape("svg", { viewBox: `0 0 ${CHART.width} ${CHART.height}`, role: "img" }, ...grid, cursor, ...lines),
    element("p", {}, ...legend),
  );
}

function logEntry(move, index) {
  const className = index === state.at ? "current" : "";
  const link = element("button", { className, tabIndex: -1, onclick: () => jump(index) }, move);
  const better = state.differences[index];
  return better ? [link, element("em", {}, ` (${state.adviser}: ${better})`)] : [link];
}

function show(next) {
  state = next;
  draw(state, 0);
  drawLog(state, logEntry);
  drawChart();
  $("position").max = state.log.length;
  $("position").value = state.at;
  const [coming, better] = [state.log[state.at], state.differences[state.at]];
  highlight("taken", coming ? [coming.move] : []);
  highlight("hinted", better ? [better] : []);
  const opinion = better ? ` The ${state.adviser} would play ${better}.` : "";
  say(coming ? `Move ${state.at + 1} of ${state.log.length} is ${coming.move}.${opinion}` : "The record ends here.");
}

async function go(at) {
  wanted = at = Math.max(0, Math.min(state.log.length, at));
  try {
    const next = await ask(`state?at=${at}`);
    if (at === state.at + 1) await explode(next);
    if (at === wanted) show(at === state.at + 1 ? next : { ...next, rolls: {} });
  } catch (error) {
    setRunning(false);
    say(error.message, true);
  }
}

function setRunning(on) {
  running = on && Symbol("this run");
  $("run").textContent = on ? "Pause" : "Play";
}

function jump(at) {
  setRunning(false);
  go(at);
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

export function startReplay(first) {
  $("back").onclick = () => jump(wanted - 1);
  $("forward").onclick = () => jump(wanted + 1);
  $("run").onclick = run;
  $("position").oninput = () => jump(Number($("position").value));
  document.onkeydown = (event) => {
    if (event.target.matches("input, select")) return;
    ({ ArrowLeft: $("back"), ArrowRight: $("forward") })[event.key]?.click();
  };
  show(first);
}
