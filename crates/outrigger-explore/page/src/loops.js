// Outrigger's own loops: how each is launched, and what it captures.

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

  /**
   * @param {(loop: number) => void} choose
   * @param {() => void} showPasses
   */
  constructor(choose, showPasses) {
    this.#menu = menu("Loop", (value) => choose(Number(value)), "grow");
    this.#passes = element("button", { onclick: showPasses }, "+ IR by pass");
    const controls = element(
      "div",
      { className: "controls" },
      row(element("h2", {}, "Loop"), this.#menu, this.#passes),
    );
    this.dom = element("section", { id: "loops", ariaLabel: "Loops", hidden: true }, controls, this.#body);
  }

  /**
   * @param {import("./api.js").Loop[]} loops
   * @param {number} chosen
   */
  show(loops, chosen) {
    this.dom.hidden = loops.length === 0;
    fill(
      this.#menu,
      loops.map(({ site }, index) => [String(index), site]),
      String(chosen),
    );
    const loop = loops[chosen];
    this.#passes.disabled = !loop?.passes.length;
    if (!loop) return;
    this.#body.replaceChildren(...loop.refusals.map((reason) => element("p", { className: "warning" }, reason)));
    if (loop.details) {
      const { launch, captures } = loop.details;
      const heads = ["Capture", "Type", "Transfer"].map((head) => element("th", { scope: "col" }, head));
      const rows = captures.map(({ name, type, transfer }) => {
        const cells = [element("code", {}, name), element("code", { title: type }, shorten(type)), transfer];
        return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
      });
      this.#body.append(
        element("p", {}, element("span", { className: "faint" }, "Launch: "), launch),
        rows.length
          ? element("table", {}, element("tr", {}, ...heads), ...rows)
          : element("p", {}, "It captures nothing."),
      );
    } else if (loop.name) {
      const hint = "To see its captures and passes, explore the cargo project instead of its executable.";
      this.#body.append(element("p", { className: "faint" }, hint));
    }
  }
}
