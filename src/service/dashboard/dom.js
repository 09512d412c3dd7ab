// Builds elements. Strings only ever become text nodes and attribute values, never markup.

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Leaves equal text alone, so that a selection in it survives. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Sets a text, and hides its element if that is empty. */
export function setNote(element, text) {
  setText(element, text ?? "");
  element.hidden = !text;
}

/** Leaves equal children alone, so that a selection or the focus in them survives. */
export function setChildren(element, children) {
  const old = element.childNodes;
  const isSame = old.length === children.length && children.every((child, index) => child.isEqualNode(old[index]));
  if (!isSame) element.replaceChildren(...children);
}

export function setPill(element, text, tone) {
  setText(element, text);
  element.className = `pill ${tone}`;
}

/** Calls `choose` with the value of whichever of a group's buttons is pressed. */
export function onChoice(group, choose) {
  group.addEventListener("click", ({ target }) => {
    if (target !== group) choose(target.value);
  });
}

export function markChoice(group, value) {
  for (const button of group.children) button.setAttribute("aria-pressed", button.value === value);
}
