// Why a pane shows no code, or not all of it.

import { count } from "./dom.js";

/** @import { Listing, Matches, Piece } from "./api.js" */

const UNCALLED =
  "A compiler leaves out the device functions that no kernel calls. Add a kernel that does, or keep them with nvcc's -rdc=true or clang's -fgpu-rdc.";

export const NO_DEVICE_CODE = `This build has no device code: it has no kernel and no loop. ${UNCALLED}`;

/**
 * @param {Listing} listing
 * @param {object} about
 * @param {Piece} [about.image]
 * @param {string} about.only
 * @param {Matches | null} about.matches
 * @param {number} about.instructions How many pass the page's filters.
 */
export function whyShort(listing, { image, only, matches, instructions }) {
  if (listing.truncated)
    return `The listing stops after ${count(listing.classes.length, "line")}. Name a function above to see the rest.`;
  if (instructions > 0) return "";
  if (listing.classes.includes("i")) return "The filters in the header hide all of its code.";
  if (only && listing.functions.length === 0) {
    if (!matches) return `No function's name contains "${only}".`;
    const others = matches.count ? "The menu above has the images that do." : "Nor does a kernel's in any other.";
    return `No function's name in this image contains "${only}". ${others}`;
  }
  if (image?.kernels === 0) return `This image has no kernels and no other code. ${UNCALLED}`;
  return "There are no instructions here, only declarations and data.";
}
