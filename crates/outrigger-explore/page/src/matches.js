// Counts the matches of an editor's search, a slice at a time so that a long listing never holds up the page.

import * as cm from "../vendor/codemirror.js";
import { element } from "./dom.js";

const SLICE_LINES = 2000;

export const matchCounter = cm.ViewPlugin.define((view) => {
  const shown = element("span", { className: "matches faint", ariaLive: "polite" });
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;

  const count = (first = 1, found = 0) => {
    const { state } = view;
    const query = cm.getSearchQuery(state);
    view.dom.querySelector(".cm-search [name=search]")?.after(shown);
    if (!query.valid || first > state.doc.lines) {
      shown.textContent = query.valid ? `${found.toLocaleString("en")} ${found === 1 ? "match" : "matches"}` : "";
      return;
    }
    const last = Math.min(first + SLICE_LINES - 1, state.doc.lines);
    const cursor = query.getCursor(
      state,
      state.doc.line(first).from,
      Math.min(state.doc.line(last).to + 1, state.doc.length),
    );
    while (!cursor.next().done) found++;
    shown.textContent = "counting…";
    timer = setTimeout(() => count(last + 1, found));
  };

  return {
    update({ state, startState }) {
      const isOpen = cm.searchPanelOpen(state);
      const isSame =
        isOpen === cm.searchPanelOpen(startState) && cm.getSearchQuery(state).eq(cm.getSearchQuery(startState));
      if (isSame) return;
      clearTimeout(timer);
      if (isOpen) timer = setTimeout(() => count());
    },
    destroy: () => clearTimeout(timer),
  };
});
