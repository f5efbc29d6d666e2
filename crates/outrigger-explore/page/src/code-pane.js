// One listing: the host's code, a device's, or a loop's IR after a pass.

import * as api from "./api.js";
import { count, element, fill, menu, row } from "./dom.js";
import { Editor } from "./editor.js";
import { band, isSame, principal } from "./links.js";
import { changes, filterRows } from "./rows.js";
import { tokens } from "./syntax.js";

/**
 * @import { Build, Listing, Piece } from "./api.js"
 * @import { Frame, Page } from "./links.js"
 * @import { PaneView } from "./view.js"
 */

const MAX_SUGGESTIONS = 2000;
let panesMade = 0;

export class CodePane {
  #page;
  #what = menu("Image", (value) => this.#choose(Number(value)), "grow");
  #compiler = menu("Device compiler", (compiler) => this.#change({ compiler, variant: "" }));
  #variant = menu("Variant", (variant) => this.#change({ variant }));
  #pass = menu("Pass", (pass) => this.#change({ pass: Number(pass) }), "grow");
  #previous = element(
    "button",
    { ariaLabel: "Previous pass", title: "Previous pass ([)", onclick: () => this.step(-1) },
    "‹",
  );
  #next = element("button", { ariaLabel: "Next pass", title: "Next pass (])", onclick: () => this.step(1) }, "›");
  #only = element("input", {
    type: "search",
    className: "grow",
    placeholder: "All functions",
    ariaLabel: "Only functions whose name contains",
  });
  #functions = element("datalist", { id: `functions-${panesMade++}` });
  #message = element("pre", { className: "message", hidden: true });
  #summary = element("div", { className: "summary" });

  #request = new AbortController();
  /** The query of the listing that is shown or on its way. */
  #asked = "";
  /** @type {Listing | null} */
  listing = null;
  /** @type {ReturnType<typeof changes> | null} */
  #changes = null;
  /** @type {Frame[][]} */
  stacks = [];
  /** @type {number[]} Each row's place in the listing. */
  #indices = [];
  /** @type {boolean[]} For each stack, whether it passes through the line in focus. */
  #isLinked = [];
  /** @type {number[]} For each stack, how many rows have it. */
  #uses = [];
  #instructions = 0;
  #revealed = 0;

  /**
   * @param {Page} page
   * @param {PaneView} view
   * @param {() => void} close
   */
  constructor(page, view, close) {
    this.#page = page;
    this.view = view;
    const title = view.type === "host" ? "Host" : view.type === "ir" ? "IR" : "Device";
    this.editor = new Editor({
      label: `${title} code`,
      classes: (line) => this.#classes(line),
      tokens: (line, text) =>
        this.listing ? tokens(text, this.listing.classes[this.#indices[line - 1]], this.listing.syntax) : [],
      hover: (line) => page.hover(line ? this.stacks[this.#origin(line)] : null),
      select: (line, again) => page.select(this.stacks[this.#origin(line)] ?? [], this, again),
      scrolled: (top) => {
        if (this.dom.ariaBusy !== "true" && this.#indices.length) view.top = this.#indices[top - 1] + 1;
        page.save();
      },
    });
    this.#only.setAttribute("list", this.#functions.id);
    this.#only.onchange = () => this.#change({ only: this.#only.value });
    this.#what.ariaLabel = this.#what.title =
      view.type === "host" ? "Host piece" : view.type === "ir" ? "Loop" : "Image";

    const remove = element("button", { className: "quiet", ariaLabel: "Close pane", onclick: close }, "✕");
    const find = element("button", { title: "Search (/)", onclick: () => this.editor.search() }, "Find");
    const how = view.type === "ir" ? [this.#previous, this.#pass, this.#next] : [this.#compiler, this.#variant];
    const controls = [
      row(element("h2", {}, title), this.#what, remove),
      row(...how, this.#only, this.#functions, find),
    ];
    const parts = [
      element("div", { className: "controls" }, ...controls),
      this.#message,
      this.editor.dom,
      this.#summary,
    ];
    this.dom = element("section", { className: `pane code-pane ${view.type}`, ariaLabel: title }, ...parts);
  }

  /** Brings the menus and the listing in line with the view and the latest build. */
  async load() {
    const build = this.#page.state?.build;
    if (!build) return;
    const { view } = this;
    const query = {
      build: build.number,
      only: view.only,
      ...(view.type === "ir" ? this.#passQuery(build) : this.#codeQuery(build)),
    };
    if (JSON.stringify(query) === this.#asked) return;
    this.#asked = JSON.stringify(query);
    this.#only.value = view.only;
    this.#request.abort();
    const { signal } = (this.#request = new AbortController());
    this.dom.ariaBusy = "true";
    this.#summary.textContent = "Reading…";
    let [listing, before] = /** @type {(Listing | null)[]} */ ([null, null]);
    let problem = "";
    try {
      const earlier = view.type === "ir" ? build.loops[view.loop]?.passes[view.pass]?.follows : null;
      [listing, before] = await Promise.all([
        api.listing(query, signal),
        typeof earlier === "number" ? api.listing({ ...query, pass: earlier }, signal) : null,
      ]);
    } catch (error) {
      problem = api.explain(error);
    }
    if (signal.aborted) return;
    this.#changes = listing && before && changes(before, listing);
    this.dom.ariaBusy = "false";
    this.#accept(listing, problem);
  }

  /** Applies the page's filters. */
  filter() {
    const { listing, view } = this;
    const { texts, indices } = listing
      ? filterRows(listing, this.#page.view.hide.split(","))
      : { texts: [], indices: [] };
    this.#indices = indices;
    this.#uses = this.stacks.map(() => 0);
    this.#instructions = 0;
    for (const index of indices) {
      if (listing?.classes[index] !== "i") continue;
      this.#instructions++;
      this.#uses[listing.origins[index]]++;
    }
    this.#link();
    const kept = indices.findIndex((index) => index + 1 >= view.top) + 1;
    const firstOwn = () =>
      indices.findIndex((_, row) => this.stacks[this.#origin(row + 1)].some(({ source }) => source !== null)) + 1;
    this.editor.show(texts, view.top ? kept : (this.#linkedRows()[0] ?? firstOwn()) - 6);
    this.#revealed = 0;
  }

  repaint() {
    this.#link();
    this.editor.repaint();
  }

  /**
   * Scrolls to the instructions of the line in focus.
   * @param {boolean} again Whether to go on to their next run.
   */
  reveal(again) {
    this.#link();
    const rows = this.#linkedRows();
    const starts = rows.filter((line, index) => rows[index - 1] !== line - 1);
    const inSight = starts.find((line) => this.editor.isInSight(line));
    this.#revealed = (again ? starts.find((line) => line > this.#revealed) : inSight) ?? starts[0] ?? 0;
    this.editor.reveal(this.#revealed);
  }

  /** @param {number} passes */
  step(passes) {
    const pass = this.view.pass + passes;
    if (pass >= 0 && pass < this.#pass.options.length) this.#change({ pass });
  }

  /**
   * Turns to a loop's code of the same kind as this pane shows.
   * @param {Build} build
   * @param {number} loop
   */
  follow(build, loop) {
    if (this.view.type === "ir") this.#choose(loop);
    if (this.view.type !== "device") return;
    const now = build.images[this.view.image];
    const image = build.images.findIndex(
      ({ kind, arch, loops }) => kind === now?.kind && arch === now.arch && loops.includes(loop),
    );
    if (image < 0) return;
    this.#change({ image, only: build.images[image].loops.length > 1 ? (build.loops[loop].name ?? "") : "" });
  }

  destroy() {
    this.#request.abort();
    this.editor.destroy();
  }

  /** @param {number} index */
  #choose(index) {
    if (this.view.type === "ir") return this.#change({ loop: index, only: "" });
    const build = this.#page.state?.build;
    const takesIt = build?.readings[build.images[index]?.readings]?.some(
      ({ compiler }) => compiler === this.view.compiler,
    );
    this.#change({ image: index, ...(takesIt ? {} : { compiler: "", variant: "" }) });
  }

  /** @param {Partial<PaneView>} change */
  #change(change) {
    Object.assign(this.view, change, { top: 0 });
    this.load();
    this.#page.save();
  }

  /** @param {Build} build */
  #codeQuery(build) {
    const { view } = this;
    const isHost = view.type === "host";
    const pieces = isHost ? (build.host ? [build.host] : []) : build.images;
    /** @type {Piece | undefined} */
    const piece = pieces[isHost ? 0 : view.image];
    const labels = pieces.map(({ kind, arch, contents }, index) => {
      const label = [isHost ? "" : `${index + 1}.`, kind.replace(/^host-.*/, "cpu"), arch, contents && `· ${contents}`];
      return [String(index), label.filter(Boolean).join(" ")];
    });
    fill(this.#what, labels, String(isHost ? 0 : view.image));
    const readings = piece ? build.readings[piece.readings] : [];
    const ways = readings.map(({ compiler, chain, is_installed }) => [
      compiler ?? "",
      `${compiler ?? chain[0] ?? "as built"}${is_installed ? "" : " (missing)"}`,
    ]);
    fill(this.#compiler, ways, view.compiler);
    const variants = readings.find(({ compiler }) => compiler === view.compiler)?.variants ?? [];
    const variant = view.variant || (variants.find((name) => name === piece?.arch?.split(":")[0]) ?? variants[0] ?? "");
    fill(
      this.#variant,
      variants.map((name) => [name, name]),
      variant,
    );
    this.#variant.hidden = variants.length === 0;
    return { image: isHost ? "" : view.image, compiler: view.compiler, variant };
  }

  /** @param {Build} build */
  #passQuery(build) {
    const { view } = this;
    const passes = build.loops[view.loop]?.passes ?? [];
    view.pass = Math.max(Math.min(view.pass, passes.length - 1), 0);
    fill(
      this.#what,
      build.loops.map(({ site }, index) => [String(index), site]),
      String(view.loop),
    );
    fill(
      this.#pass,
      passes.map(({ name }, index) => [String(index), `${index + 1}. ${name}`]),
      String(view.pass),
    );
    this.#previous.disabled = view.pass === 0;
    this.#next.disabled = view.pass >= passes.length - 1;
    return { loop: view.loop, pass: view.pass };
  }

  /**
   * @param {Listing | null} listing
   * @param {string} problem
   */
  #accept(listing, problem) {
    this.listing = listing;
    this.stacks =
      listing?.stacks.map((stack) =>
        stack.map(([file, line]) => ({ name: listing.files[file], source: listing.sources[file], line })),
      ) ?? [];
    const notes = [problem, ...(listing?.notes ?? [])];
    if (listing?.truncated)
      notes.push(
        `The listing stops after ${count(listing.classes.length, "line")}. Name a function above to see the rest.`,
      );
    if (listing?.classes === "" && this.view.only) notes.push(`No function's name contains "${this.view.only}".`);
    const textContent = notes.filter(Boolean).join("\n");
    Object.assign(this.#message, {
      textContent,
      hidden: !textContent,
      className: problem ? "message error" : "message",
    });
    if (!this.view.only) {
      const names = listing?.functions.slice(0, MAX_SUGGESTIONS).map(({ name }) => name) ?? [];
      this.#functions.replaceChildren(...[...new Set(names)].map((value) => element("option", { value })));
    }
    this.filter();
    this.#page.listed();
  }

  /** @param {number} line */
  #origin(line) {
    return this.listing?.origins[this.#indices[line - 1]] ?? 0;
  }

  /** @param {number} line */
  #classes(line) {
    const origin = this.#origin(line);
    const frame = this.stacks[origin]?.find(({ source }) => source === this.#page.view.file);
    const classes = [
      frame && this.#page.hasCode(frame.line) && band(frame.line),
      this.#isLinked[origin] && "linked",
      this.#changes?.isNew[this.#indices[line - 1]] && "changed",
    ];
    return classes.filter(Boolean).join(" ");
  }

  #linkedRows() {
    const rows = [];
    for (let line = 1; line <= this.#indices.length; line++) if (this.#isLinked[this.#origin(line)]) rows.push(line);
    return rows;
  }

  #link() {
    const frame = principal(this.#page.focus, this.#page.view.file);
    this.#isLinked = this.stacks.map((stack) => frame !== undefined && stack.some((other) => isSame(frame, other)));
    if (!this.listing) {
      if (this.dom.ariaBusy !== "true") this.#summary.textContent = "";
      return;
    }
    const parts = [count(this.#instructions, "instruction")];
    if (this.#changes) parts.push(`+${this.#changes.added} −${this.#changes.removed} in this pass`);
    if (this.stacks.length === 1) parts.push("no source lines");
    else if (frame)
      parts.push(
        `${this.#uses.reduce((sum, uses, at) => sum + (this.#isLinked[at] ? uses : 0), 0)} from line ${frame.line}`,
      );
    this.#summary.textContent = parts.join(" · ");
  }
}
