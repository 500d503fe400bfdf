// Making elements, and telling the user.

export const $ = (id) => document.getElementById(id);

// Anything from a user or a file goes in through `append`, so it stays text.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function table(header, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, line("th", header), ...rows.map((cells) => line("td", cells)));
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const signed = (number, digits = 0) => `${number > 0 ? "+" : ""}${number.toFixed(digits)}`;

// If `redraw` replaces the element that has the focus, the new one with its id gets it.
export function keepingFocus(redraw) {
  const { id } = document.activeElement;
  redraw();
  if (id && document.activeElement === document.body) $(id)?.focus({ preventScroll: true });
}

// Make something that is no button work as one, for the keyboard too.
export function clickable(target, id, onclick) {
  target.setAttribute("role", "button");
  target.onkeydown = (event) => event.key === "Enter" && onclick(event);
  return Object.assign(target, { id, tabIndex: 0, onclick });
}

// About the board as it is now. The next hover or move replaces it.
export function say(...parts) {
  const box = $("message");
  box.replaceChildren(...parts);
  // The box keeps its size, or the board would jump as the pointer moves.
  for (const size of ["", "90%", "80%", "70%"]) {
    box.style.fontSize = size;
    if (box.scrollHeight <= box.clientHeight) break;
  }
}

// It stays until it is closed, or another takes its place; a `passing` one only until the next command.
export function notify(text, { isError = false, passing = false, action = null } = {}) {
  $("notice-text").textContent = text;
  $("notice").classList.toggle("error", isError);
  $("notice").classList.toggle("passing", passing);
  $("notice").hidden = !text;
  Object.assign($("notice-action"), { hidden: !action, textContent: action?.label ?? "", onclick: action?.run ?? null });
}

export const report = (error, action) => notify(error.message, { isError: true, passing: true, action });

export function clearPassing() {
  if ($("notice").classList.contains("passing")) notify("");
}
