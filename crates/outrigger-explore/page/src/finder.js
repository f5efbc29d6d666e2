// A pane's filter of functions. It suggests the listing's own, and the kernels of all images.

import * as api from "./api.js";
import { element } from "./dom.js";

const MAX_SUGGESTIONS = 2000;
let made = 0;

export class Finder {
  input = element("input", {
    type: "search",
    className: "grow",
    placeholder: "All functions",
    ariaLabel: "Only functions whose name contains",
  });
  suggestions = element("datalist", { id: `functions-${made++}` });
  /** @type {string[]} Those of the latest listing that had no filter. */
  #names = [];
  #request = new AbortController();

  /**
   * @param {(only: string) => void} choose
   * @param {() => number | undefined} build The one whose kernels are suggested, if any.
   */
  constructor(choose, build) {
    this.input.setAttribute("list", this.suggestions.id);
    this.input.onchange = () => choose(this.input.value.trim());
    this.input.oninput = async () => {
      const [number, text] = [build(), this.input.value.trim()];
      this.#request.abort();
      const { signal } = (this.#request = new AbortController());
      // A search that fails is reported when its text is entered.
      const found = number && text ? await api.kernels(number, text, signal).catch(() => null) : null;
      if (!signal.aborted)
        this.#suggest([...(found?.names ?? []), ...this.#names.filter((name) => name.includes(text))]);
    };
  }

  /** @param {string[]} names */
  learn(names) {
    this.#suggest((this.#names = names));
  }

  /** @param {string} text */
  knows(text) {
    return this.#names.some((name) => name.includes(text));
  }

  /** @param {string[]} names */
  #suggest(names) {
    const values = new Set(names.slice(0, MAX_SUGGESTIONS));
    this.suggestions.replaceChildren(...[...values].map((value) => element("option", { value })));
  }
}
