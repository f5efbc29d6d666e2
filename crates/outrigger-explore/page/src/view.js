// All that a link restores. It lives in the address's fragment, which anyone may have written.

/**
 * @typedef {ReturnType<typeof pane>} PaneView
 * @typedef {ReturnType<typeof read>} View
 */

const HIDDEN = ["directives", "debug", "comments", "library"];
const MAX_PANES = 64;

const PANE = {
  type: "device",
  /** A build may change the numbers of images, so the next three count for more. */
  image: 0,
  /** An id, if the pane shows one of Outrigger's loops. */
  loop: "",
  kind: "",
  arch: "",
  /** A name. */
  pass: "",
  compiler: "",
  variant: "",
  only: "",
  /** The first line in sight, counted before any filter. 0 until the pane has chosen one. */
  top: 0,
  width: 1,
};
const PAGE = { file: "", line: 0, top: 0, width: 1, loop: "", hide: HIDDEN.join() };

/**
 * The values of `given` that have the types of `defaults`, and the defaults for the rest.
 * @template {Record<string, string | number>} T
 * @param {T} defaults
 * @param {any} given
 * @returns {T}
 */
function sound(defaults, given) {
  const entries = Object.entries(defaults).map(([key, usual]) => {
    const value = given?.[key];
    const isSoundNumber = key === "width" ? value > 0 && value < 1000 : Number.isSafeInteger(value) && value >= 0;
    return [key, typeof value === typeof usual && (typeof value === "string" || isSoundNumber) ? value : usual];
  });
  return Object.fromEntries(entries);
}

/** @param {unknown} given */
export const pane = (given) => sound(PANE, given);

export function read() {
  let given;
  try {
    given = JSON.parse(decodeURIComponent(location.hash.slice(1)));
  } catch {
    given = {};
  }
  /** @type {unknown[] | null} */
  const panes = Array.isArray(given?.panes) ? given.panes : null;
  return { ...sound(PAGE, given), panes: panes?.slice(0, MAX_PANES).map(pane) ?? null };
}

/** @param {View} view */
export function write(view) {
  /** @type {(defaults: Record<string, unknown>, values: object) => object} */
  const unusual = (defaults, values) =>
    Object.fromEntries(Object.entries(values).filter(([key, value]) => value !== defaults[key]));
  const brief = { ...unusual(PAGE, view), panes: view.panes?.map((pane) => unusual(PANE, pane)) };
  history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(brief))}`);
}
