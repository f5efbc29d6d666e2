// Which image a pane shows. Images are known by their loop and their architecture, since their numbers change.

/**
 * @import { Build, Piece } from "./api.js"
 * @import { PaneView } from "./view.js"
 */

/**
 * What a pane's view remembers of an image.
 * @param {Build} build
 * @param {number} image
 */
export function remember(build, image) {
  const piece = build.images[image];
  return { image, kind: piece?.kind ?? "", arch: piece?.arch ?? "", loop: build.loops[piece?.loops[0]]?.id ?? "" };
}

/**
 * The image that is most like the one that a view remembers, or -1.
 * @param {Build} build
 * @param {PaneView} view
 * @param {number[]} [among] By default, those of the view's loop.
 */
export function recall(build, view, among = ofLoop(build, view.loop)) {
  // The last of a kind is mostly for the newest processor, which today's tools are sure to know.
  return best(build, view.kind || view.loop ? among.toReversed() : among, (piece, index) => {
    const isSame = piece.kind === view.kind && (piece.arch ?? "") === view.arch;
    return [index === view.image && (isSame || !view.kind), isSame, piece.kind === view.kind, ...merits(build, piece)];
  });
}

/**
 * An image for a new pane: one of the loop's that is not open yet, and that can be read with what is installed.
 * @param {Build} build
 * @param {string} loop
 * @param {number[]} open
 */
export function next(build, loop, open) {
  const all = ofLoop(build, loop);
  // A loop's last image of a kind is for the newest processor.
  return best(build, loop ? all.toReversed() : all, (piece, index) => {
    const [isInstalled, hasKernels, isPtx] = merits(build, piece);
    const isNewKind = !open.some((other) => build.images[other]?.kind === piece.kind);
    return [!open.includes(index), isInstalled, hasKernels, isNewKind, isPtx, piece.kind === "host-elf"];
  });
}

/** @param {Pick<Piece, "kind" | "arch">} piece */
export const title = ({ kind, arch }) => [kind.replace(/^host-.*/, "cpu"), arch].filter(Boolean).join(" ");

/**
 * @param {Piece} piece
 * @param {number} index
 */
export const label = (piece, index) => `${index + 1}. ${title(piece)}${piece.contents && ` · ${piece.contents}`}`;

/**
 * @param {Build} build
 * @param {string} id Without one, all images.
 */
function ofLoop(build, id) {
  const loop = build.loops.findIndex((loop) => loop.id === id);
  return [...build.images.keys()].filter((index) => loop < 0 || build.images[index].loops.includes(loop));
}

/**
 * @param {Build} build
 * @param {Piece} piece
 */
const merits = (build, piece) => [
  build.readings[piece.readings][0].is_installed,
  piece.kernels !== 0,
  piece.kind === "ptx",
];

/**
 * @param {Build} build
 * @param {number[]} among
 * @param {(piece: Piece, index: number) => boolean[]} judge Each answer outweighs all later ones. The first of equals wins.
 */
function best(build, among, judge) {
  const scores = among.map((index) => judge(build.images[index], index).reduce((sum, is) => 2 * sum + Number(is), 0));
  const top = scores.reduce((a, b) => Math.max(a, b), 0);
  return among[scores.indexOf(top)] ?? -1;
}
