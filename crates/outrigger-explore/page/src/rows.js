// The lines of a listing that pass the filters.

/** @import { Listing } from "./api.js" */

/** @type {Record<string, string>} */
const LETTERS = { directives: "d", debug: "g", comments: "c" };
/** The host's copy of what the compiler extracts from a loop. It has the user's lines, but never runs. */
const EXTRACTED = "outrigger::job::entry::<";
const ATTACHMENT = /,? ![a-zA-Z][\w.]* !\d+/g;

/**
 * @param {Listing} listing
 * @param {string[]} hide
 * @returns {{texts: string[], indices: number[]}} Each row's text, and its place in the listing.
 */
export function filterRows(listing, hide) {
  const { classes, origins } = listing;
  const hidden = hide.map((name) => LETTERS[name] ?? "").join("");
  const isLibrary = new Uint8Array(classes.length);
  if (hide.includes("library")) {
    const isOwn = listing.stacks.map((stack) => stack.some(([file]) => listing.sources[file] !== null));
    const foreign = listing.functions.filter(
      ({ name, start, end }) => name.startsWith(EXTRACTED) || !origins.slice(start, end).some((at) => isOwn[at]),
    );
    // Without any line of the user's, nothing tells their functions from a library's.
    if (foreign.length < listing.functions.length) for (const { start, end } of foreign) isLibrary.fill(1, start, end);
  }
  const stripsMetadata = listing.syntax === "llvm" && hide.includes("debug");
  const lines = listing.text.split("\n");
  const names = new Map(listing.functions.map(({ name, start }) => [start, name]));
  const texts = [];
  const indices = [];
  for (let index = 0, previous = "b"; index < classes.length; index++) {
    const letter = classes[index];
    if (isLibrary[index] || hidden.includes(letter) || (hidden && letter === "b" && previous === "b")) continue;
    const text = stripsMetadata ? lines[index].replace(ATTACHMENT, "") : lines[index];
    const name = names.get(index);
    // Other tools head a function with its symbol.
    if (name && !text.includes(name)) {
      texts.push(`${name.replace(/\s/g, " ")}:`);
      indices.push(index);
    }
    texts.push(letter === "i" ? tidy(text) : text);
    indices.push(index);
    previous = letter;
  }
  return { texts, indices };
}

/**
 * Lines up operands that follow a tab, and takes out the wide margins of nvdisasm, which would fill a narrow pane.
 * @param {string} instruction
 */
const tidy = (instruction) =>
  instruction
    .replace(/^\t([^\t]*[^\t ]) *\t/, (_, mnemonic) => `    ${mnemonic.padEnd(14)} `)
    .replace(/^ +(\/\*[0-9a-f]+\*\/) +(@\S+ )?/, (_, address, guard = "") => `${address} ${guard.padStart(5)}`);

/**
 * Which lines of `after` are not in `before`. LLVM renames its values as it goes, so their names do not count.
 * @param {Listing} before
 * @param {Listing} after
 */
export function changes(before, after) {
  /** @param {Listing} listing */
  const shapes = (listing) =>
    listing.text.split("\n").map((line, index) => {
      const isCode = "il".includes(listing.classes[index]);
      return isCode ? line.replace(ATTACHMENT, "").replace(/%[\w.$-]+|%"[^"]*"|[#!]\d+|^\S+:| *;.*/g, "") : "";
    });
  /** @type {Map<string, number>} */
  const left = new Map();
  for (const shape of shapes(before)) left.set(shape, (left.get(shape) ?? 0) + 1);
  const isNew = shapes(after).map((shape) => {
    const number = left.get(shape) ?? 0;
    left.set(shape, Math.max(number - 1, 0));
    return shape !== "" && number === 0;
  });
  left.delete("");
  return { isNew, added: isNew.filter(Boolean).length, removed: [...left.values()].reduce((a, b) => a + b, 0) };
}
