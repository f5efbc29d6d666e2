// The page: its panes, its header, and the state that the server reports.

import * as api from "./api.js";
import { CodePane } from "./code-pane.js";
import { byId, count, element } from "./dom.js";
import * as images from "./images.js";
import { describe, principal } from "./links.js";
import { LoopsPanel } from "./loops.js";
import { SourcePane } from "./source-pane.js";
import * as views from "./view.js";

/** @import { Frame, Page } from "./links.js" */

const view = views.read();
/** @type {CodePane[]} */
const panes = [];
/** @type {Frame[]} The line under the cursor, to which the focus returns when the pointer leaves. */
let selected = view.line ? [{ name: view.file, source: view.file, line: view.line }] : [];
/** @type {Set<number>} The lines of the shown file that some pane has code for. */
let linesWithCode = new Set();
/** The file whose loading has been started since the last build. */
let requested = "";
/** @type {ReturnType<typeof setTimeout> | undefined} */
let saving;
/** @type {CodePane | undefined} The IR pane that had the focus last. */
let stepped;

/** @type {Page} */
const page = {
  view,
  state: null,
  focus: selected,
  hover: (frames) => setFocus(frames ?? selected),
  select(frames, from, again = false) {
    selected = frames;
    setFocus(frames);
    const frame = principal(frames, view.file);
    if (from === source) view.line = frame?.line ?? 0;
    else if (frame?.source) source.open(frame.source, frame.line);
    // This may run inside the source editor's own update, during which it takes no other.
    if (from === source) queueMicrotask(turnToLine);
    for (const pane of panes) if (pane !== from) pane.reveal(again);
    page.save();
  },
  hasCode: (line) => linesWithCode.has(line),
  remarks: () => (isStale() || view.hide.split(",").includes("remarks") ? [] : loops.remarks),
  save() {
    // Browsers refuse to rewrite the address many times a second.
    clearTimeout(saving);
    saving = setTimeout(() => views.write(view), 200);
  },
  listed,
};

const loops = new LoopsPanel(
  chooseLoop,
  () => addPane({ type: "ir", loop: view.loop }).editor.focus(),
  () => source.annotate(),
);
const source = new SourcePane(page, loops.dom);

/** After a failed build the listings are older than the source, so their lines would point at the wrong places. */
const isStale = () => Boolean(page.state?.error);

/** @param {Frame[]} frames */
function setFocus(frames) {
  page.focus = isStale() ? [] : frames;
  byId("trail").textContent =
    describe(page.focus) || "Point at a line to see its code in every pane. Press ? for keys.";
  // This may run inside an editor's own update, during which it takes no other.
  queueMicrotask(() => {
    source.editor.repaint();
    for (const pane of panes) pane.repaint();
  });
}

/** Works out what the listings say of the sources. */
function listed() {
  /** @type {Map<string, number>} */
  const weights = new Map();
  linesWithCode = new Set();
  for (const stack of panes.flatMap((pane) => pane.stacks)) {
    for (const { source: file, line } of stack) {
      if (file !== null) weights.set(file, (weights.get(file) ?? 0) + 1);
      if (file === source.file && !isStale()) linesWithCode.add(line);
    }
  }
  const { state } = page;
  const files = [...new Set([...(state?.sources ?? []), ...weights.keys()])].sort();
  const isSettled = Boolean(state?.build) && panes.every((pane) => pane.dom.ariaBusy === "false");
  if (!files.includes(view.file) && (isSettled || !view.file)) {
    const busiest = isSettled ? [...weights].sort((a, b) => b[1] - a[1])[0]?.[0] : undefined;
    const blamed = state?.diagnostics.find(({ file, is_error }) => file && is_error)?.file;
    const file = state?.opened ?? state?.build?.main_source ?? blamed ?? busiest;
    if (file) Object.assign(view, { file, line: 0, top: 0 });
  }
  source.offer(files, isSettled ? whyNoSource() : "");
  source.caption(
    source.file && !isStale() && isSettled ? `${count(linesWithCode.size, "line")} with code in the open panes` : "",
  );
  if (files.includes(view.file) && requested !== view.file) {
    requested = view.file;
    source.load();
  }
  setFocus(page.focus.length ? page.focus : selected);
}

function whyNoSource() {
  const named = panes.flatMap((pane) => pane.listing?.files ?? []);
  if (named.length === 0) return "This code names no source lines. Compile it with -g, or with nvcc's -lineinfo.";
  return `This code names ${named[0]}, which is not a source file in the opened folder. Give its folder with --sources DIR.`;
}

/** @param {Partial<views.PaneView>} wanted */
function addPane(wanted) {
  const pane = new CodePane(page, views.pane(wanted), () => {
    const index = panes.indexOf(pane);
    panes.splice(index, 1);
    pane.dom.previousSibling?.remove();
    pane.dom.remove();
    pane.destroy();
    (panes[index] ?? panes[index - 1] ?? source).editor.focus();
    arrange();
    listed();
  });
  panes.push(pane);
  byId("panes").append(divider(pane), pane.dom);
  if (pane.view.type === "ir") pane.dom.addEventListener("focusin", () => (stepped = pane));
  arrange();
  pane.load();
  return pane;
}

function arrange() {
  view.panes = panes.map((pane) => pane.view);
  source.dom.style.flexGrow = String(view.width);
  for (const pane of panes) pane.dom.style.flexGrow = String(pane.view.width);
  page.save();
}

/** @param {CodePane} right */
function divider(right) {
  const bar = element("div", {
    className: "divider",
    role: "separator",
    ariaOrientation: "vertical",
    ariaLabel: "Resize panes",
    ariaValueNow: "50",
    tabIndex: 0,
  });
  /** @param {number} pixels */
  const move = (pixels) => {
    const left = panes[panes.indexOf(right) - 1] ?? { dom: source.dom, view };
    const share = (left.dom.offsetWidth + pixels) / (left.dom.offsetWidth + right.dom.offsetWidth);
    const total = left.view.width + right.view.width;
    left.view.width = Number((total * Math.min(Math.max(share, 0.1), 0.9)).toPrecision(3));
    right.view.width = Number((total - left.view.width).toPrecision(3));
    bar.ariaValueNow = String(Math.round((100 * left.view.width) / total));
    arrange();
  };
  bar.onpointerdown = (event) => {
    event.preventDefault();
    bar.setPointerCapture(event.pointerId);
  };
  bar.onpointermove = ({ pointerId, clientX }) => {
    if (bar.hasPointerCapture(pointerId)) move(clientX - right.dom.getBoundingClientRect().left);
  };
  bar.onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") move(key === "ArrowLeft" ? -40 : 40);
  };
  return bar;
}

/** A Rust executable is mostly its libraries, so its pane starts with the functions that name its own crate. */
function newHost() {
  const name = page.state?.build?.main_crate;
  return { type: "host", only: name ? `${name}::` : "" };
}

/** @param {api.Build} build */
function newDevice(build) {
  const open = panes.map((pane) => pane.image);
  return { ...images.remember(build, Math.max(images.next(build, view.loop, open), 0)), loop: view.loop };
}

/** @param {number} index */
function chooseLoop(index) {
  const loop = page.state?.build?.loops[index];
  if (!loop) return;
  if (loop.file) page.select([{ name: loop.file, source: loop.file, line: loop.line }], loops);
  turnTo(loop);
}

/** @param {api.Loop} loop */
function turnTo(loop) {
  view.loop = loop.id;
  if (page.state?.build) loops.show(page.state.build, loop.id);
  for (const pane of panes) pane.follow(loop);
  source.annotate();
  page.save();
}

/** Brings the code of the loop that the selected line belongs to. A line of a shared function leaves the chosen one. */
function turnToLine() {
  const owners = page.state?.build?.loops.filter(({ lines }) => lines[view.file]?.includes(view.line)) ?? [];
  const chosen = owners.find(({ id }) => id === view.loop);
  const isShown = chosen && panes.some((pane) => pane.view.loop === chosen.id);
  if (owners.length && !isShown && !isStale()) turnTo(chosen ?? owners[0]);
}

/**
 * Chooses a loop in place of each that a new build lacks: the one that is nearest to where it was.
 * @param {api.Build} build
 * @param {api.Loop[]} earlier
 */
function replaceLostLoops(build, earlier) {
  /** @param {string} id */
  const find = (id) => {
    const lost = earlier.find((loop) => loop.id === id);
    const { file, line } = lost ?? { file: build.main_source, line: 0 };
    const distance = (/** @type {api.Loop} */ loop) => (file && loop.file === file ? Math.abs(loop.line - line) : 1e9);
    const nearest = () => build.loops.toSorted((a, b) => distance(a) - distance(b))[0];
    return { lost, loop: build.loops.find((loop) => loop.id === id) ?? nearest() };
  };
  if (build.loops.length === 0) return;
  view.loop = find(view.loop).loop.id;
  for (const pane of panes.filter((pane) => pane.view.loop || !pane.view.kind)) {
    const { lost, loop } = find(pane.view.loop || view.loop);
    const gone = lost ? `The loop that was at ${lost.site}` : "The loop that this pane had";
    pane.follow(loop, pane.view.loop && `${gone} is gone, so this is the one at ${loop.site}.`);
  }
}

/** @param {api.State} state */
function accept(state) {
  const earlier = page.state?.build?.loops ?? [];
  page.state = state;
  const { build } = state;
  document.title = `${state.title} · Outrigger`;
  byId("title").textContent = state.title;
  document.body.classList.toggle("stale", isStale());
  if (state.building) setStatus("busy", "Building…");
  else if (state.error)
    setStatus("failed", build ? "Build failed; the listings are from the last good build" : "Build failed");
  else
    setStatus(
      "",
      build?.images.length ? `Up to date · ${count(build.images.length, "image")}` : "Up to date · no device code",
    );
  showProblems(state);
  byId("add-device").toggleAttribute("disabled", !build?.images.length);
  byId("add-host").toggleAttribute("disabled", !build?.host);

  if (build) {
    const isFirst = view.panes === null;
    if (panes.length === 0) for (const wanted of view.panes ?? []) addPane(wanted);
    replaceLostLoops(build, earlier);
    loops.show(build, view.loop);
    if (isFirst) {
      chooseLoop(build.loops.findIndex(({ id }) => id === view.loop));
      if (build.host) addPane(newHost());
      addPane(newDevice(build));
    }
    for (const pane of panes) pane.load();
  }
  // The source is read once its build has ended, so that it agrees with the listings.
  if (!state.building) requested = "";
  listed();
  const blamed = state.building ? undefined : state.diagnostics.find(({ file, is_error }) => file && is_error);
  if (blamed?.file) source.open(blamed.file, blamed.line);
}

/**
 * @param {string} className
 * @param {string} textContent
 */
function setStatus(className, textContent) {
  Object.assign(byId("status"), { className, textContent });
}

/** @param {api.State} state */
function showProblems({ error, diagnostics, build }) {
  // Warnings that have a place are shown there, and need no room here.
  const listed = diagnostics.filter(({ is_error }) => is_error);
  /** @type {HTMLElement[]} */
  const items = listed.map(({ file, line, rendered }) => {
    const onclick = () => file && source.open(file, line).then(() => source.editor.focus());
    return element("button", { className: "error", onclick }, element("pre", {}, rendered));
  });
  if (error) {
    const all = [element("summary", {}, "All that the build printed"), element("pre", {}, error)];
    items.push(element("details", { className: "error", open: listed.length === 0 }, ...all));
  }
  for (const warning of build?.warnings ?? []) items.push(element("pre", { className: "warning" }, warning));
  byId("problems").replaceChildren(...items);
  byId("problems").hidden = items.length === 0;
}

function setUpHeader() {
  const boxes = [...byId("filters").querySelectorAll("input")];
  for (const box of boxes) {
    box.checked = view.hide.split(",").includes(box.name);
    box.onchange = () => {
      view.hide = boxes.flatMap(({ checked, name }) => (checked ? name : [])).join();
      for (const pane of panes) pane.filter();
      source.annotate();
      page.save();
    };
  }
  /** @param {Partial<views.PaneView>} wanted */
  const add = (wanted) => addPane(wanted).editor.focus();
  byId("add-host").onclick = () => add(newHost());
  byId("add-device").onclick = () => page.state?.build && add(newDevice(page.state.build));
  byId("copy").onclick = async () => {
    views.write(view);
    const copied = navigator.clipboard.writeText(location.href);
    byId("copy").textContent = await copied.then(
      () => "Copied",
      () => "Copy the address bar",
    );
    setTimeout(() => (byId("copy").textContent = "Copy link"), 2000);
  };

  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("theme") ?? "";
  byId("theme").onclick = () => {
    const isDark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
  };
  byId("help").onclick = () => document.querySelector("dialog")?.showModal();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  const isTyping = target instanceof Element && target.matches("input:not([type=checkbox]), dialog *");
  if (isTyping || event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"))) return;
  if (/^[1-9]$/.test(key)) [source, ...panes][Number(key) - 1]?.editor.focus();
  else if (key === "?") byId("help").click();
  else if (key === "[" || key === "]") {
    const passes = panes.filter((pane) => pane.view.type === "ir");
    (passes.find((pane) => pane === stepped) ?? passes[0])?.step(key === "[" ? -1 : 1);
  } else return;
  event.preventDefault();
}

async function follow() {
  for (let seen = /** @type {number | ""} */ (""); ;) {
    const state = await api.state(seen).catch(() => null);
    if (state && state.version !== seen) accept(state);
    seen = state?.version ?? "";
    if (state) continue;
    setStatus("failed", "The explorer has stopped. Start it again, and open its new address.");
    await new Promise((resume) => setTimeout(resume, 3000));
  }
}

byId("panes").append(source.dom);
source.dom.style.flexGrow = String(view.width);
setUpHeader();
document.addEventListener("keydown", onKey);
// An editor takes the focus without scrolling the page, on which its pane may lie out of sight.
const showFocus = () =>
  document.activeElement?.closest(".pane")?.scrollIntoView({ block: "nearest", inline: "nearest" });
byId("panes").addEventListener("focusin", showFocus);
window.addEventListener("resize", showFocus);
// Only a link that the user opens changes the fragment with an event.
window.addEventListener("hashchange", () => location.reload());
follow();
