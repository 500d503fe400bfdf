// Each seat's chance of winning through the game, with a dot for each marked turn.

import { $, clickable, element, keepingFocus, percent, shape } from "./dom.js";

const LINES = [
  ["#6b4fa8", "none"], ["#0f6f78", "6 3"], ["#91661a", "2 2"],
  ["#4c7a2b", "8 3 2 3"], ["#b83a74", "12 3"], ["#3f6484", "1 4"],
];
const [WIDTH, HEIGHT, LEFT, EDGE] = [480, 110, 36, 8];
const REACH = 10; // pixels from its centre in which a click is meant for a dot

const nearest = (items, distance) => items.toSorted((a, b) => distance(a) - distance(b))[0];

// `jump(at)` is called for a click: with where a dot's error is, or else with the start of the nearest turn.
export function drawChart({ chances, names, log, turns, at }, jump) {
  $("chart").hidden = !turns.length;
  if (!turns.length) return;
  const x = (move) => LEFT + ((WIDTH - LEFT - EDGE) * move) / log.length;
  const y = (chance) => EDGE + (HEIGHT - 2 * EDGE) * (1 - chance);
  const grid = [0, 0.5, 1].flatMap((chance) => [
    shape("path", { d: `M${x(0)} ${y(chance)}H${x(log.length)}`, stroke: "#d5c9b1" }),
    shape("text", { x: x(0) - 6, y: y(chance) + 4 }, percent(chance)),
  ]);
  const lines = names.map((_, seat) => {
    const points = chances.map((moment) => `${x(moment.at)},${y(moment.seats[seat])}`).join(" ");
    return shape("polyline", { points, stroke: LINES[seat][0], "stroke-dasharray": LINES[seat][1] });
  });
  const marked = turns.filter(({ grade }) => grade !== "good");
  const dots = marked.map(({ grade, seat, at: start, chance, departure }) => {
    const title = shape("title", {}, `${names[seat]}: ${grade}, move ${departure + 1}`);
    const dot = shape("circle", { cx: x(start), cy: y(chance), r: 5, class: grade }, title);
    return clickable(dot, `dot-${start}`, (event) => event.key && jump(departure)); // the plot takes the clicks
  });
  const cursor = shape("path", { d: `M${x(at)} 0V${HEIGHT}`, stroke: "#f0b429", "stroke-width": 2 });
  const plot = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "group", "aria-label": "Chances of winning" }, ...grid, cursor, ...lines, ...dots);
  plot.onclick = (event) => {
    const toPlot = plot.getScreenCTM().inverse();
    const clicked = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPlot);
    const gap = (turn) => Math.hypot(x(turn.at) - clicked.x, y(turn.chance) - clicked.y);
    const dot = nearest(marked.filter((turn) => gap(turn) <= REACH * toPlot.a), gap);
    jump(dot?.departure ?? nearest(chances, (moment) => Math.abs(x(moment.at) - clicked.x)).at);
  };

  const now = chances.findLast((moment) => moment.at <= at);
  const legend = names.map((name, seat) => {
    const entry = element("b", {}, `${name} ${percent(now.seats[seat])}`);
    entry.style.color = LINES[seat][0];
    return entry;
  });
  keepingFocus(() => $("chart").replaceChildren(element("p", {}, "Chance of winning", ...legend), plot));
}
