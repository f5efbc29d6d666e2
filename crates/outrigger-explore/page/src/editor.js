// A read-only CodeMirror whose owner says how each line in sight looks. Lines count from 1.

import * as cm from "../vendor/codemirror.js";
import { element } from "./dom.js";
import { matchCounter } from "./matches.js";

/**
 * @typedef {object} Owner
 * @property {string} label
 * @property {(line: number) => string} classes
 * @property {(line: number, text: string) => import("./syntax.js").Token[]} tokens
 * @property {(line: number | null) => void} hover
 * @property {(line: number, again: boolean) => void} select
 * @property {(top: number) => void} scrolled
 *
 * @typedef {import("@codemirror/state").Extension} Extension
 */

const repaint = cm.StateEffect.define();

export class Editor {
  dom = element("div", { className: "editor" });
  #view = new cm.EditorView({ parent: this.dom });
  #extras = new cm.Compartment();
  #extensions;

  /** @param {Owner} owner */
  constructor(owner) {
    const view = this.#view;
    const cursorLine = () => view.state.doc.lineAt(view.state.selection.main.head).number;
    const selectAgain = () => {
      owner.select(cursorLine(), true);
      return true;
    };
    this.#extensions = [
      cm.EditorState.readOnly.of(true),
      cm.EditorView.contentAttributes.of({ "aria-label": owner.label }),
      cm.lineNumbers(),
      cm.highlightActiveLineGutter(),
      cm.highlightSpecialChars(),
      cm.highlightSelectionMatches(),
      cm.drawSelection(),
      cm.search({ top: true, scrollToMatch: (range) => cm.EditorView.scrollIntoView(range, { y: "center" }) }),
      cm.keymap.of([
        { key: "Enter", run: selectAgain },
        { key: "/", run: cm.openSearchPanel },
        ...cm.searchKeymap,
        ...cm.standardKeymap,
      ]),
      matchCounter,
      painter(owner),
      cm.EditorView.updateListener.of((update) => {
        if (update.transactions.some((change) => change.isUserEvent("select"))) owner.select(cursorLine(), false);
      }),
    ];

    let hovered = /** @type {number | null} */ (null);
    /** @param {number | null} line */
    const hover = (line) => {
      if (line !== hovered) owner.hover((hovered = line));
    };
    view.scrollDOM.addEventListener("pointermove", ({ clientY }) => {
      const height = clientY - view.documentTop;
      const block = view.lineBlockAtHeight(height);
      hover(height > block.bottom ? null : view.state.doc.lineAt(block.from).number);
    });
    view.scrollDOM.addEventListener("pointerleave", () => hover(null));
    view.scrollDOM.addEventListener("scroll", () => owner.scrolled(this.#inSight()[0]));
    this.show([""], 1);
  }

  get doc() {
    return this.#view.state.doc;
  }

  /**
   * @param {string[]} lines
   * @param {number} top The line to scroll to.
   * @param {number} cursor
   */
  show(lines, top, cursor = top) {
    const doc = cm.Text.of(lines.length ? lines : [""]);
    /** @param {number} line */
    const start = (line) => doc.line(Math.min(Math.max(line, 1), doc.lines)).from;
    const extensions = [this.#extensions, this.#extras.of([])];
    this.#view.setState(cm.EditorState.create({ doc, extensions, selection: { anchor: start(cursor) } }));
    this.#view.dispatch({ effects: cm.EditorView.scrollIntoView(start(top), { y: "start", yMargin: 0 }) });
  }

  /** @param {Extension} extras */
  extend(extras) {
    this.#view.dispatch({ effects: this.#extras.reconfigure(extras) });
  }

  repaint() {
    this.#view.dispatch({ effects: repaint.of(null) });
  }

  /** @param {number} line */
  isInSight(line) {
    const [first, last] = this.#inSight();
    return line >= first && line < last + (last === this.doc.lines ? 1 : 0);
  }

  /**
   * Puts the cursor on a line, and scrolls to it if need be.
   * @param {number} line
   */
  reveal(line) {
    if (line < 1 || line > this.doc.lines) return;
    const anchor = this.doc.line(line).from;
    const scroll = cm.EditorView.scrollIntoView(anchor, { y: "start", yMargin: this.dom.clientHeight / 4 });
    this.#view.dispatch({ selection: { anchor }, effects: this.isInSight(line) ? [] : scroll });
  }

  focus() {
    this.#view.focus();
  }

  search() {
    cm.openSearchPanel(this.#view);
  }

  destroy() {
    this.#view.destroy();
  }

  #inSight() {
    const view = this.#view;
    const { top, bottom } = view.scrollDOM.getBoundingClientRect();
    return [top + 8, bottom].map((y) => this.doc.lineAt(view.lineBlockAtHeight(y - view.documentTop).from).number);
  }
}

/** @param {Owner} owner */
function painter(owner) {
  /** @param {import("@codemirror/view").EditorView} view */
  const paint = ({ viewport, state: { doc } }) => {
    /** @type {import("@codemirror/state").RangeSetBuilder<import("@codemirror/view").Decoration>} */
    const builder = new cm.RangeSetBuilder();
    for (let number = doc.lineAt(viewport.from).number; number <= doc.lineAt(viewport.to).number; number++) {
      const { from, text } = doc.line(number);
      const classes = owner.classes(number);
      if (classes) builder.add(from, from, cm.Decoration.line({ class: classes }));
      for (const [start, end, kind] of text ? owner.tokens(number, text) : []) {
        builder.add(from + start, from + end, cm.Decoration.mark({ class: `tok-${kind}` }));
      }
    }
    return builder.finish();
  };
  return cm.ViewPlugin.define(
    (view) => ({
      decorations: paint(view),
      update(update) {
        const isAsked = update.transactions.some(({ effects }) => effects.some((effect) => effect.is(repaint)));
        if (isAsked || update.viewportChanged) this.decorations = paint(view);
      },
    }),
    { decorations: (plugin) => plugin.decorations },
  );
}
