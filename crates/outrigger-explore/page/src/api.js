// The server's messages, as `src/explorer/api.rs` writes them. Paths are relative, so each carries the token.

/**
 * @typedef {object} State
 * @property {number} version
 * @property {string} title
 * @property {boolean} building
 * @property {string | null} error
 * @property {Diagnostic[]} diagnostics
 * @property {string | null} opened
 * @property {string[]} sources
 * @property {Build | null} build The latest that succeeded.
 *
 * @typedef {object} Diagnostic
 * @property {string | null} file
 * @property {number} line
 * @property {number} column
 * @property {boolean} is_error
 * @property {string} message
 * @property {string} rendered
 *
 * @typedef {object} Build
 * @property {number} number
 * @property {Piece | null} host
 * @property {Piece[]} images
 * @property {Reading[][]} readings
 * @property {Loop[]} loops
 * @property {string | null} main_source
 * @property {string | null} main_crate
 * @property {string[]} warnings
 *
 * @typedef {object} Piece
 * @property {string} kind
 * @property {string | null} arch
 * @property {string} contents
 * @property {number | null} kernels How many it has, if its format tells.
 * @property {number[]} loops
 * @property {number} readings
 *
 * @typedef {{compiler: string | null, chain: string[], variants: string[], is_installed: boolean}} Reading
 *
 * @typedef {object} Loop
 * @property {string} id It stays the same from build to build.
 * @property {string | null} name
 * @property {string} site
 * @property {string | null} file
 * @property {number} line
 * @property {Record<string, number[]>} lines Those that it has code from, by file.
 * @property {Fact[]} facts
 * @property {Remark[]} remarks
 * @property {{launch: string, captures: {name: string, type: string, transfer: string}[]} | null} details
 * @property {{name: string, follows: number | null}[]} passes
 *
 * @typedef {{subject: string, text: string, is_warning: boolean}} Fact
 * @typedef {{file: string, line: number, topic: string, text: string}} Remark
 * @typedef {{facts: Fact[], remarks: Remark[]}} Findings
 *
 * @typedef {object} Matches The kernels of all images whose name contains a text.
 * @property {number} count
 * @property {number[]} images
 * @property {string[]} names The shortest.
 *
 * @typedef {object} Listing
 * @property {string} text
 * @property {string} classes A letter for each line: instruction, label, directive, debuG, comment or blank.
 * @property {number[]} origins For each line, its place in `stacks`.
 * @property {[file: number, line: number][][]} stacks Innermost first.
 * @property {string[]} files
 * @property {(string | null)[]} sources For each of `files`, its path for `source`, if it may be shown.
 * @property {{name: string, start: number, end: number}[]} functions
 * @property {"assembly" | "llvm" | "spirv"} syntax
 * @property {boolean} truncated
 * @property {string[]} notes
 */

/**
 * @param {string} path
 * @param {Record<string, string | number>} query
 * @param {AbortSignal} [signal]
 */
async function get(path, query, signal) {
  const pairs = Object.entries(query).map(([key, value]) => [key, String(value)]);
  const response = await fetch(`${path}?${new URLSearchParams(pairs)}`, { signal });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * Waits a while for a state other than the one `seen`.
 * @param {number | ""} seen
 * @returns {Promise<State>}
 */
export const state = async (seen) => (await get("state", { seen })).json();

/**
 * @param {Record<string, string | number>} query
 * @param {AbortSignal} signal
 * @returns {Promise<Listing>}
 */
export const listing = async (query, signal) => (await get("listing", query, signal)).json();

/**
 * @param {number} build
 * @param {string} only
 * @param {AbortSignal} signal
 * @returns {Promise<Matches>}
 */
export const kernels = async (build, only, signal) => (await get("kernels", { build, only }, signal)).json();

/**
 * A loop's registers and its profile.
 * @param {number} build
 * @param {number} loop
 * @param {AbortSignal} signal
 * @returns {Promise<Findings>}
 */
export const findings = async (build, loop, signal) => (await get("findings", { build, loop }, signal)).json();

/** @param {string} path */
export const source = async (path) => (await get("source", { path })).text();

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : String(error));
