// One listing: the host's code, a device's, or a loop's IR after a pass.

import * as api from "./api.js";
import { count, element, fill, menu, row } from "./dom.js";
import { Editor } from "./editor.js";
import { Finder } from "./finder.js";
import * as images from "./images.js";
import { band, isSame, principal } from "./links.js";
import { NO_DEVICE_CODE, whyShort } from "./reasons.js";
import { changes, filterRows } from "./rows.js";
import { tokens } from "./syntax.js";

/**
 * @import { Build, Listing, Loop, Matches } from "./api.js"
 * @import { Frame, Page } from "./links.js"
 * @import { PaneView } from "./view.js"
 *
 * @typedef {object} Request
 * @property {Record<string, string | number>} query
 * @property {number | null} [earlier] The pass to compare with.
 * @property {boolean} lack Whether the build has nothing to list.
 */

export class CodePane {
  #page;
  #what = menu("Image", (value) => this.#choose(Number(value)), "grow");
  #compiler = menu("Device compiler", (compiler) => this.#change({ compiler, variant: "" }));
  #variant = menu("Variant", (variant) => this.#change({ variant }));
  #pass = menu("Pass", (pass) => this.#change({ pass }), "grow");
  #previous = element(
    "button",
    { ariaLabel: "Previous pass", title: "Previous pass ([)", onclick: () => this.step(-1) },
    "‹",
  );
  #next = element("button", { ariaLabel: "Next pass", title: "Next pass (])", onclick: () => this.step(1) }, "›");
  #finder = new Finder(
    (only) => this.#find(only),
    () => (this.view.type === "device" ? this.#page.state?.build?.number : undefined),
  );
  #message = element("pre", { className: "message", hidden: true });
  #summary = element("div", { className: "summary" });

  #request = new AbortController();
  /** The query of the listing that is shown or on its way. */
  #asked = "";
  /** The image that is shown, or -1. */
  image = -1;
  /** @type {Matches | null} The kernels of all images that pass the pane's filter. */
  #matches = null;
  /** Why there is no listing. */
  #problem = "";
  /** Why the pane does not show what it was asked for. */
  #notices = { loop: "", image: "" };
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
    this.#what.ariaLabel = this.#what.title =
      view.type === "host" ? "Host piece" : view.type === "ir" ? "Loop" : "Image";

    const remove = element("button", { className: "quiet", ariaLabel: "Close pane", onclick: close }, "✕");
    const find = element("button", { title: "Search (/)", onclick: () => this.editor.search() }, "Find");
    const how = view.type === "ir" ? [this.#previous, this.#pass, this.#next] : [this.#compiler, this.#variant];
    const controls = [
      row(element("h2", {}, title), this.#what, remove),
      row(...how, this.#finder.input, this.#finder.suggestions, find),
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
    const { query, earlier, lack } = view.type === "ir" ? this.#passQuery(build) : this.#codeQuery(build);
    const asked = { build: build.number, only: view.only, ...query };
    if (JSON.stringify(asked) === this.#asked) return this.#explain();
    this.#asked = JSON.stringify(asked);
    if (this.#finder.input !== document.activeElement) this.#finder.input.value = view.only;
    const signal = this.#restart();
    let [listing, before] = /** @type {(Listing | null)[]} */ ([null, null]);
    let [matches, problem] = [/** @type {Matches | null} */ (null), ""];
    try {
      if (!lack)
        [listing, before, matches] = await Promise.all([
          api.listing(asked, signal),
          typeof earlier === "number" ? api.listing({ ...asked, pass: earlier }, signal) : null,
          view.type === "device" && view.only ? api.kernels(build.number, view.only, signal) : null,
        ]);
    } catch (error) {
      problem = api.explain(error);
    }
    if (signal.aborted) return;
    this.#changes = listing && before && changes(before, listing);
    this.#matches = matches;
    this.#problem = problem;
    if (view.type === "device") this.#offerImages(build);
    this.dom.ariaBusy = "false";
    this.#accept(listing);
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
    this.#explain();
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
    // A listing that is on its way then opens at the line, and not where the last one stood.
    if (this.dom.ariaBusy === "true") this.view.top = 0;
    this.#link();
    const rows = this.#linkedRows();
    const starts = rows.filter((line, index) => rows[index - 1] !== line - 1);
    const inSight = starts.find((line) => this.editor.isInSight(line));
    this.#revealed = (again ? starts.find((line) => line > this.#revealed) : inSight) ?? starts[0] ?? 0;
    this.editor.reveal(this.#revealed);
  }

  /** @param {number} passes */
  step(passes) {
    const option = this.#pass.options[this.#pass.selectedIndex + passes];
    if (option) this.#change({ pass: option.value });
  }

  /**
   * Turns to a loop's code of the same kind as this pane shows.
   * @param {Loop} loop
   */
  follow(loop, notice = "") {
    if (this.view.type === "host" || this.view.loop === loop.id) return;
    // Each loop's functions have names of their own.
    this.#change({ loop: loop.id, only: "" }, notice);
  }

  destroy() {
    this.#request.abort();
    this.editor.destroy();
  }

  #restart() {
    this.#request.abort();
    this.dom.ariaBusy = "true";
    this.#summary.textContent = "Reading…";
    return (this.#request = new AbortController()).signal;
  }

  /**
   * Narrows the pane to some functions, in another image if only others have them.
   * @param {string} only
   */
  async #find(only) {
    const build = this.#page.state?.build;
    if (!build || this.view.type !== "device" || !only) return this.#change({ only });
    this.#asked = "";
    const signal = this.#restart();
    // The listing's own request reports a failure.
    const found = await api.kernels(build.number, only, signal).catch(() => null);
    if (signal.aborted) return;
    this.view.only = only;
    const isHere = found?.images.includes(this.image) || this.#finder.knows(only);
    if (isHere || !found?.count || build !== this.#page.state?.build) this.#change({});
    else this.#choose(images.recall(build, this.view, found.images));
  }

  /** @param {number} index */
  #choose(index) {
    const build = this.#page.state?.build;
    if (!build) return;
    if (this.view.type === "host") return;
    if (this.view.type === "ir") return this.follow(build.loops[index]);
    const ways = build.readings[build.images[index].readings];
    const takesIt = ways.some(({ compiler }) => compiler === this.view.compiler);
    this.#finder.learn([]);
    this.#change({ ...images.remember(build, index), ...(takesIt ? {} : { compiler: "", variant: "" }) });
  }

  /** @param {Partial<PaneView>} change */
  #change(change, notice = "") {
    Object.assign(this.view, change, { top: 0 });
    this.#notices.loop = notice;
    this.load();
    this.#page.save();
  }

  /**
   * @param {Build} build
   * @returns {Request}
   */
  #codeQuery(build) {
    const { view } = this;
    const isHost = view.type === "host";
    if (isHost) fill(this.#what, build.host ? [["0", images.title(build.host)]] : [], "0");
    else this.#settleImage(build);
    const piece = isHost ? build.host : build.images[this.image];
    const readings = piece ? build.readings[piece.readings] : [];
    const ways = readings.map(({ compiler, chain, is_installed }) => [
      compiler ?? "",
      `${compiler ?? chain[0] ?? "as built"}${is_installed ? "" : " (missing)"}`,
    ]);
    const reading = readings.find(({ compiler }) => compiler === view.compiler);
    fill(this.#compiler, ways, reading?.compiler ?? "");
    const variants = reading?.variants ?? [];
    const usual = variants.find((name) => name === piece?.arch?.split(":")[0]) ?? variants[0];
    const variant = usual ? view.variant || usual : "";
    fill(
      this.#variant,
      variants.map((name) => [name, name]),
      variant,
    );
    this.#variant.hidden = variants.length === 0;
    if (isHost) this.#notices.image = piece ? "" : "This build has no host code.";
    return { query: { image: isHost ? "" : this.image, compiler: reading?.compiler ?? "", variant }, lack: !piece };
  }

  /**
   * The view keeps what it has asked for, so that the pane goes back to that when a later build has it again.
   * @param {Build} build
   */
  #settleImage(build) {
    const { view } = this;
    this.image = images.recall(build, view);
    const piece = build.images[this.image];
    if (piece && !view.kind) Object.assign(view, images.remember(build, this.image));
    const loop = build.loops.find(({ id }) => id === view.loop);
    const subject = loop ? `The loop at ${loop.site}` : "This build";
    if (piece) {
      const isSame = piece.kind === view.kind && (piece.arch ?? "") === view.arch;
      this.#notices.image = isSame
        ? ""
        : `${subject} has no ${images.title(view)} code, so this is its ${images.title(piece)}.`;
    } else if (loop) {
      const reasons = loop.facts.map(({ subject, text }) => `${subject}: ${text}`);
      this.#notices.image = [`${subject} has no device code.`, ...reasons].join("\n");
    } else this.#notices.image = NO_DEVICE_CODE;
    this.#offerImages(build);
  }

  /**
   * Under a filter that names kernels, only the images that have them.
   * @param {Build} build
   */
  #offerImages(build) {
    const matching = new Set(this.view.only ? this.#matches?.images : []);
    const offered = [...build.images.entries()].filter(
      ([at]) => !matching.size || matching.has(at) || at === this.image,
    );
    fill(
      this.#what,
      offered.map(([index, piece]) => [String(index), images.label(piece, index)]),
      String(this.image),
    );
  }

  /**
   * @param {Build} build
   * @returns {Request}
   */
  #passQuery(build) {
    const { view } = this;
    const loop = build.loops.findIndex(({ id }) => id === view.loop);
    const passes = build.loops[loop]?.passes ?? [];
    const named = passes.findIndex(({ name }) => name === view.pass);
    const pass = Math.max(named, 0);
    fill(
      this.#what,
      build.loops.map(({ site }, index) => [String(index), site]),
      String(loop),
    );
    fill(
      this.#pass,
      passes.map(({ name }, index) => [name, `${index + 1}. ${name}`]),
      passes[pass]?.name ?? "",
    );
    // A button that is `disabled` would drop the keyboard's focus.
    this.#previous.ariaDisabled = String(pass === 0);
    this.#next.ariaDisabled = String(pass >= passes.length - 1);
    if (loop < 0) this.#notices.image = "This build has no loops.";
    else if (passes.length === 0) this.#notices.image = "To see its passes, explore the cargo project.";
    else
      this.#notices.image = view.pass && named < 0 ? `This loop has no pass ${view.pass}, so this is its first.` : "";
    return { query: { loop, pass }, earlier: passes[pass]?.follows, lack: passes.length === 0 };
  }

  /** @param {Listing | null} listing */
  #accept(listing) {
    this.listing = listing;
    this.stacks =
      listing?.stacks.map((stack) =>
        stack.map(([file, line]) => ({ name: listing.files[file], source: listing.sources[file], line })),
      ) ?? [];
    if (!this.view.only) this.#finder.learn(listing?.functions.map(({ name }) => name) ?? []);
    this.filter();
    this.#page.listed();
  }

  #explain() {
    const { listing } = this;
    const image = this.#page.state?.build?.images[this.image];
    const about = { image, only: this.view.only, matches: this.#matches, instructions: this.#instructions };
    const notes = [this.#notices.loop, this.#notices.image, this.#problem, ...(listing?.notes ?? [])];
    const textContent = [...notes, listing && whyShort(listing, about)].filter(Boolean).join("\n");
    const className = this.#problem ? "message error" : "message";
    Object.assign(this.#message, { textContent, hidden: !textContent, className });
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
    if (this.#matches?.count)
      parts.unshift(
        `${count(this.#matches.count, "matching kernel")} in ${count(this.#matches.images.length, "image")}`,
      );
    else if (this.view.only) parts.unshift(count(this.listing.functions.length, "matching function"));
    if (this.#changes) parts.push(`+${this.#changes.added} −${this.#changes.removed} in this pass`);
    if (this.stacks.length === 1) parts.push("no source lines");
    else if (frame)
      parts.push(
        `${this.#uses.reduce((sum, uses, at) => sum + (this.#isLinked[at] ? uses : 0), 0)} from line ${frame.line}`,
      );
    this.#summary.textContent = parts.join(" · ");
  }
}
