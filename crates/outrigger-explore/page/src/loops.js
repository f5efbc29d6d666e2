// Outrigger's own loops: how each is launched, why it is as fast as it is, and what it captures.

import * as api from "./api.js";
import { element, fill, menu, row } from "./dom.js";

/**
 * A type as its user would write it: `Vec<u32>` for `alloc::vec::Vec<u32, alloc::alloc::Global>`.
 * @param {string} type
 */
const shorten = (type) => type.replaceAll(", alloc::alloc::Global>", ">").replace(/[\p{L}\d_]+::/gu, "");

export class LoopsPanel {
  #menu;
  #passes;
  #body = element("div");
  #measured;
  /** The build and the loop whose registers and profile are known, or on their way. */
  #asked = "";
  #request = new AbortController();
  /** @type {api.Findings} */
  #costs = { facts: [], remarks: [] };
  /** @type {api.Loop | undefined} */
  #loop;

  /**
   * @param {(loop: number) => void} choose
   * @param {() => void} showPasses
   * @param {() => void} measured Says that there are more remarks.
   */
  constructor(choose, showPasses, measured) {
    this.#measured = measured;
    this.#menu = menu("Loop", (value) => choose(Number(value)), "grow");
    this.#passes = element("button", { onclick: showPasses }, "+ IR by pass");
    const controls = element(
      "div",
      { className: "controls" },
      row(element("h2", {}, "Loop"), this.#menu, this.#passes),
    );
    this.dom = element("section", { id: "loops", ariaLabel: "Loops", hidden: true }, controls, this.#body);
  }

  get remarks() {
    return [...(this.#loop?.remarks ?? []), ...this.#costs.remarks];
  }

  /**
   * @param {api.Build} build
   * @param {string} id
   */
  show({ number, loops }, id) {
    const chosen = loops.findIndex((loop) => loop.id === id);
    this.dom.hidden = loops.length === 0;
    fill(
      this.#menu,
      loops.map(({ site }, index) => [String(index), site]),
      String(chosen),
    );
    this.#loop = loops[chosen];
    this.#passes.disabled = !this.#loop?.passes.length;
    if (this.#asked !== `${number} ${chosen}`) this.#measure(number, chosen);
    this.#draw();
  }

  /**
   * @param {number} build
   * @param {number} loop
   */
  async #measure(build, loop) {
    this.#asked = `${build} ${loop}`;
    this.#costs = { facts: [], remarks: [] };
    this.#request.abort();
    if (loop < 0) return;
    const { signal } = (this.#request = new AbortController());
    const costs = await api.findings(build, loop, signal).catch((error) => ({
      facts: [{ subject: "registers", text: api.explain(error), is_warning: true }],
      remarks: [],
    }));
    if (signal.aborted) return;
    this.#costs = costs;
    this.#draw();
    this.#measured();
  }

  #draw() {
    if (!this.#loop) return;
    const { details, facts, name } = this.#loop;
    const launch = details ? [{ subject: "launch", text: details.launch, is_warning: false }] : [];
    const terms = [...launch, ...facts, ...this.#costs.facts].flatMap(({ subject, text, is_warning }) => [
      element("dt", {}, subject),
      element("dd", { className: is_warning ? "warning" : "" }, text),
    ]);
    this.#body.replaceChildren(element("dl", {}, ...terms));
    if (details) this.#body.append(captureTable(details.captures));
    else if (name) {
      const hint = "To see its captures, checks and passes, explore the cargo project instead of its executable.";
      this.#body.append(element("p", { className: "faint" }, hint));
    }
  }
}

/** @param {{name: string, type: string, transfer: string}[]} captures */
function captureTable(captures) {
  if (captures.length === 0) return element("p", {}, "It captures nothing.");
  const heads = ["Capture", "Type", "Transfer"].map((head) => element("th", { scope: "col" }, head));
  const rows = captures.map(({ name, type, transfer }) => {
    const cells = [element("code", {}, name), element("code", { title: type }, shorten(type)), transfer];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  });
  return element("table", {}, element("tr", {}, ...heads), ...rows);
}
