// What the panes share: which source line is in focus, and which colour each line has.

/**
 * @typedef {object} Frame
 * @property {string} name As the debug information has it.
 * @property {string | null} source Its path, if the page may show it.
 * @property {number} line
 *
 * @typedef {object} Page What a pane may ask of the page around it.
 * @property {import("./view.js").View} view
 * @property {import("./api.js").State | null} state
 * @property {Frame[]} focus Under the pointer, or else under the cursor. Innermost first.
 * @property {(frames: Frame[] | null) => void} hover
 * @property {(frames: Frame[], from: object, again?: boolean) => void} select Also scrolls the other panes.
 * @property {(line: number) => boolean} hasCode
 * @property {() => import("./api.js").Remark[]} remarks Those of the chosen loop, unless they are hidden.
 * @property {() => void} save Writes the view into the address.
 * @property {() => void} listed Says that a pane has a new listing.
 */

const BANDS = 6;

/**
 * The frame by which a stack is linked: its innermost in the `shown` file, or else in any file that can be shown,
 * or else its innermost of all.
 * @param {Frame[]} frames
 * @param {string} shown
 * @returns {Frame | undefined}
 */
export const principal = (frames, shown) =>
  frames.find((frame) => frame.source === shown) ?? frames.find((frame) => frame.source !== null) ?? frames[0];

/**
 * @param {Frame} a
 * @param {Frame} b
 */
export const isSame = (a, b) => a.line === b.line && (a.source ?? a.name) === (b.source ?? b.name);

/** @param {number} line */
export const band = (line) => `band band-${line % BANDS}`;

/**
 * The innermost frame and the user's own, which a library's many calls would push out of sight.
 * @param {Frame[]} frames
 */
export function describe(frames) {
  const hasOwn = frames.some(({ source }) => source !== null);
  return frames
    .filter(({ source }, index) => index === 0 || source !== null || !hasOwn)
    .map(({ name, source, line }) => `${source ?? name.split(/[\\/]/).slice(-2).join("/")}:${line}`)
    .join("  inlined in  ");
}
