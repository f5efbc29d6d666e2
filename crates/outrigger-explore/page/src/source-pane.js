// The source file, with the compiler's complaints and remarks in place.

import * as cm from "../vendor/codemirror.js";
import * as api from "./api.js";
import { element, fill, menu, row } from "./dom.js";
import { Editor } from "./editor.js";
import { band } from "./links.js";

/** @import { Frame, Page } from "./links.js" */

export class SourcePane {
  #page;
  #files = menu("Source file", (file) => this.open(file, 0), "grow");
  #about = element("span", { className: "grow faint" });
  #message = element("div", { className: "message", hidden: true });
  /** What the editor holds. */
  #shown = { file: "", text: "" };
  /** @type {import("@codemirror/state").Extension} */
  #colours = [];

  /**
   * @param {Page} page
   * @param {HTMLElement} below
   */
  constructor(page, below) {
    this.#page = page;
    /** @type {(line: number) => Frame[]} */
    const frames = (line) => [{ name: this.#shown.file, source: this.#shown.file, line }];
    this.editor = new Editor({
      label: "Source code",
      classes: (line) => {
        if (!page.hasCode(line)) return "";
        const isLinked = page.focus.some((frame) => frame.source === this.#shown.file && frame.line === line);
        return `${band(line)}${isLinked ? " linked" : ""}`;
      },
      tokens: () => [],
      hover: (line) => page.hover(line && this.#shown.file ? frames(line) : null),
      select: (line, again) => page.select(frames(line), this, again),
      scrolled: (top) => {
        if (this.#shown.file === page.view.file) page.view.top = top;
        page.save();
      },
    });
    const find = element("button", { title: "Search (/)", onclick: () => this.editor.search() }, "Find");
    const controls = element(
      "div",
      { className: "controls" },
      row(element("h2", {}, "Source"), this.#files),
      row(this.#about, find),
    );
    this.dom = element(
      "section",
      { className: "pane", ariaLabel: "Source" },
      controls,
      this.#message,
      this.editor.dom,
      below,
    );
  }

  /**
   * @param {string[]} files
   * @param {string} whyNone
   */
  offer(files, whyNone) {
    fill(
      this.#files,
      files.map((file) => [file, file]),
      this.#page.view.file,
    );
    this.#files.disabled = files.length === 0;
    if (!files.includes(this.#page.view.file)) this.#say(whyNone);
  }

  /** @param {string} text */
  caption(text) {
    this.#about.textContent = text;
  }

  /**
   * @param {string} file
   * @param {number} line The one to reveal, or 0.
   */
  async open(file, line) {
    const { view } = this.#page;
    if (file !== view.file) Object.assign(view, { file, top: Math.max(line - 8, 1) });
    view.line = line;
    if (file === this.#shown.file) this.editor.reveal(line);
    else await this.load();
    this.#page.save();
  }

  /** Reads the view's file again, as it may have been saved. */
  async load() {
    const { view } = this.#page;
    const { file } = view;
    let [text, problem] = ["", ""];
    try {
      text = await api.source(file);
    } catch (error) {
      problem = `${file}: ${api.explain(error)}`;
    }
    if (file !== view.file) return;
    this.#say(problem);
    if (file !== this.#shown.file || text !== this.#shown.text) {
      this.#shown = { file, text };
      this.editor.show(text.split(/\r?\n/), view.top, view.line || view.top);
    }
    const language = cm.StreamLanguage.define(file.endsWith(".rs") ? cm.rust : cm.cpp);
    this.#colours = [language, cm.syntaxHighlighting(cm.classHighlighter)];
    this.annotate();
    this.#page.listed();
  }

  /** Shows the latest diagnostics and remarks. */
  annotate() {
    const marks = cm.Decoration.set([...this.#diagnostics(), ...this.#remarks()], true);
    this.editor.extend([this.#colours, cm.EditorView.decorations.of(marks)]);
  }

  get file() {
    return this.#shown.file;
  }

  /** @param {string} text */
  #say(text) {
    Object.assign(this.#message, { textContent: text, hidden: !text });
  }

  #diagnostics() {
    const { doc } = this.editor;
    const here = this.#page.state?.diagnostics.filter(
      ({ file, line }) => file === this.file && line >= 1 && line <= doc.lines,
    );
    return (here ?? []).flatMap(({ line, column, is_error, message }) => {
      const level = is_error ? "error" : "warning";
      const { from, to, text } = doc.line(line);
      const widget = Note.after(to, `diagnostic ${level}`, `${level}: ${message}`);
      const start = Math.max(column - 1, 0);
      const word = text.slice(start).match(column ? /\w+|\S/ : /\S.*/);
      if (!word) return [widget];
      const at = from + start + (word.index ?? 0);
      return [cm.Decoration.mark({ class: `blamed ${level}` }).range(at, at + word[0].length), widget];
    });
  }

  #remarks() {
    const { doc } = this.editor;
    const here = this.#page.remarks().filter(({ file, line }) => file === this.file && line >= 1 && line <= doc.lines);
    return here.map(({ line, topic, text }) => Note.after(doc.line(line).to, `remark ${topic}`, text));
  }
}

class Note extends cm.WidgetType {
  /**
   * @param {string} className
   * @param {string} text
   */
  constructor(className, text) {
    super();
    this.className = className;
    this.text = text;
  }

  /**
   * @param {number} end That of a line.
   * @param {string} className
   * @param {string} text
   */
  static after(end, className, text) {
    return cm.Decoration.widget({ widget: new Note(className, text), block: true, side: 1 }).range(end);
  }

  /** @param {Note} other */
  eq(other) {
    return other.className === this.className && other.text === this.text;
  }

  toDOM() {
    // CodeMirror measures a widget without its margins, so they belong to an inner element.
    const note = element("div", { className: this.className }, this.text);
    const frame = element("div", {}, note);
    frame.style.display = "flow-root";
    return frame;
  }
}
