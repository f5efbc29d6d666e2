// Builds elements. Every string becomes text, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {(Node | string)[]} children */
export const row = (...children) => element("div", { className: "row" }, ...children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} label
 * @param {(value: string) => void} choose
 */
export function menu(label, choose, className = "") {
  const select = element("select", { ariaLabel: label, title: label, className, onchange: () => choose(select.value) });
  return select;
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} choices Each is a value and its label.
 * @param {string} chosen
 */
export function fill(select, choices, chosen) {
  // Replacing the options would close a menu that the user has open.
  const isSame = (/** @type {string[]} */ [value, label], /** @type {number} */ index) =>
    select.options[index].value === value && select.options[index].textContent === label;
  if (choices.length !== select.options.length || !choices.every(isSame)) {
    select.replaceChildren();
    for (const [value, label] of choices) select.append(new Option(label, value));
  }
  select.value = chosen;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
