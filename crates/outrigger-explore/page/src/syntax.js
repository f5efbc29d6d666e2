// Colours for listings. A line needs no context, so only those in sight are ever looked at.

/** @typedef {[from: number, to: number, kind: string]} Token */

const MAX_LENGTH = 2000;

const STRING = /(?<string>"(?:[^"\\]|\\.)*")/;
const NUMBER = /(?<number>-?\b(?:0[xfd][0-9a-fA-F]+|\d+(?:\.\d+)?(?:e[+-]?\d+)?)\b)/;
const WORD = /(?<word>[A-Za-z_.$][\w.$]*)/;
const REGISTER =
  /^(?:U?[RP][\dZT]\d*|SR_\w+|[xyz]mm\d+|[re]?(?:[abcd]x|[sd]il?|[sb]pl?|ip)|[abcd][lh]|[rvsawxkqdf]\d+[dwb]?|[vsa]|[wx]zr|vcc\w*|exec\w*|acc\d|cr\d)(?:\.[\w.]+)?$/;
const TYPE = /^(?:i\d+|ptr|void|half|float|double|label|byte|[dqt]?word|[xyz]mmword)$/;
const PREFIX = /^(?:tail|lock|rep|repne|repe)$/;

/** @param {RegExp[]} parts */
const either = (...parts) => new RegExp(parts.map((part) => part.source).join("|"), "g");

const SCANNERS = {
  assembly: either(
    /(?<address>^ *[0-9a-f]+(?= {2}\S|: )|\/\*[0-9a-f]+\*\/)/,
    /(?<comment>\/\/.*|;\s.*|#(?:\s.*|$))/,
    STRING,
    /(?<register>@!?%?\w+|%[\w.]+|^\([W&~f\d.]+\))/,
    /(?<label>(?:\.L|\$L|\bL(?=\d))[\w.$]*)/,
    NUMBER,
    WORD,
  ),
  llvm: either(/(?<comment>;.*|[!#]\w[\w.]*)/, STRING, /(?<register>%[\w.$-]+)/, /(?<label>@[\w.$-]+)/, NUMBER, WORD),
  spirv: either(/(?<comment>;.*)/, STRING, /(?<register>%\w+)/, NUMBER, WORD),
};

/**
 * @param {string} text
 * @param {string} letter The line's class.
 * @param {keyof typeof SCANNERS} syntax
 * @returns {Token[]}
 */
export function tokens(text, letter, syntax) {
  if (letter === "c" || letter === "g") return text ? [[0, text.length, "comment"]] : [];
  if (letter === "l" && text.endsWith(":")) return [[0, text.length, /^[.$]|^L?\d/.test(text) ? "label" : "heading"]];
  /** @type {Token[]} */
  const found = [];
  let wantsMnemonic = letter === "i" || syntax !== "assembly";
  for (const match of text.slice(0, MAX_LENGTH).matchAll(SCANNERS[syntax])) {
    let kind = Object.keys(match.groups ?? {}).find((name) => match.groups?.[name] !== undefined) ?? "";
    const word = match[0];
    if (kind === "word") {
      if (wantsMnemonic) kind = "mnemonic";
      else if (TYPE.test(word)) kind = syntax === "llvm" ? "meta" : "";
      else if (syntax === "assembly" && REGISTER.test(word)) kind = "register";
      else kind = word.startsWith(".") ? "meta" : "";
      wantsMnemonic &&= PREFIX.test(word);
    }
    if (kind) found.push([match.index, match.index + word.length, kind]);
  }
  return found;
}
