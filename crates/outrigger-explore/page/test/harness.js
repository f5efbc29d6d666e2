// Starts `outrigger explore` on files of a test's own, and opens its page in Chromium.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { chromium } from "playwright-core";

/** @import { Locator, Page } from "playwright-core" */

export const repository = resolve(import.meta.dirname, "../../../..");
export const target = resolve(repository, process.env.CARGO_TARGET_DIR ?? "target");

const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(existsSync) });
after(() => browser.close());

/**
 * The test fails if the page throws, or breaks its content security policy.
 * @param {import("node:test").TestContext} test
 * @param {Record<string, string | Buffer>} files
 * @param {string[]} words What follows `outrigger explore`.
 * @param {Record<string, string>} env
 */
export async function explore(test, files, words, env = {}) {
  const folder = mkdtempSync(join(tmpdir(), "my files "));
  /** @type {(name: string, contents: string | Buffer) => void} */
  const save = (name, contents) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  };
  for (const [name, contents] of Object.entries(files)) save(name, contents);
  const server = spawn(join(target, "debug/outrigger"), ["explore", ...words], {
    cwd: folder,
    env: { ...process.env, XDG_CONFIG_HOME: folder, ...env },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const ended = once(server, "exit");
  const context = await browser.newContext({
    viewport: { width: 1600, height: 900 },
    permissions: ["clipboard-read", "clipboard-write"],
  });
  context.setDefaultTimeout(Number(process.env.PATIENCE ?? 60) * 1000);
  /** @type {string[]} */
  const faults = [];
  context.on("weberror", (error) => faults.push(String(error.error().stack)));
  context.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      faults.push(message.text());
  });
  test.after(async () => {
    await context.close();
    server.kill();
    await ended;
    rmSync(folder, { recursive: true });
    assert.deepEqual(faults, []);
  });
  const [url] = await Promise.race([once(createInterface(server.stdout), "line"), ended]);
  assert.equal(typeof url, "string", "the explorer did not start");
  const page = await context.newPage();
  await page.goto(url);
  return { page, save, server, folder };
}

/**
 * @param {Page} page
 * @param {string} name
 */
export const pane = (page, name) => page.getByRole("region", { name, exact: true });

/**
 * The first line in sight that has some text.
 * @param {Locator} within
 * @param {string | RegExp} hasText
 */
export const line = (within, hasText, selector = ".cm-line") => within.locator(selector, { hasText }).first();

/**
 * Waits for the lines that are linked to the one in focus, and gives their texts.
 * @param {Locator} within
 * @param {string | RegExp} expected
 */
export async function linked(within, expected) {
  await line(within, expected, ".linked").waitFor();
  return (await within.locator(".linked").allTextContents()).map((text) => text.trim());
}

/**
 * Waits until no pane is reading.
 * @param {Page} page
 */
export const settled = (page) => page.locator('[aria-busy="true"]').first().waitFor({ state: "detached" });

/**
 * The text of a menu's choice.
 * @param {Locator} within
 * @param {string} label
 */
export const chosen = async (within, label) =>
  (await within.getByLabel(label, { exact: true }).locator(":checked").textContent()) ?? "";

/**
 * @param {Locator} within
 * @param {string} label
 * @param {string | RegExp} text
 */
export async function choose(within, label, text) {
  const menu = within.getByLabel(label, { exact: true });
  await menu.selectOption(await line(menu, text, "option").getAttribute("value"));
}

/**
 * Checks the page in a narrow window and in a wide one. `SCREENSHOTS` names a folder for pictures of both.
 * @param {Page} page
 * @param {string} name
 * @param {() => Promise<unknown>} check
 */
export async function atBothWidths(page, name, check) {
  for (const width of [1000, 1600]) {
    await page.setViewportSize({ width, height: 900 });
    await check();
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}.png`) });
  }
}

/**
 * Fails unless all of an element's width lies within the window, and within a pane.
 * @param {Locator} part
 * @param {Locator} within
 */
export async function assertInSight(part, within = part) {
  const [box, outer] = [await part.boundingBox(), await within.boundingBox()];
  assert.ok(box && outer);
  const right = Math.min(outer.x + outer.width, part.page().viewportSize()?.width ?? 0);
  assert.ok(box.x >= Math.max(outer.x, 0) - 1 && box.x + box.width <= right + 1, JSON.stringify({ box, outer }));
}

/**
 * The files of a package. Cargo tells packages apart by their names, so each test's must have its own.
 * @param {string} name
 * @param {string[]} devices
 * @param {string} main
 */
export const cargoProject = (name, devices, main) => ({
  "Cargo.toml": `[package]
name = "${name}"
edition = "2024"
metadata.outrigger.devices = ${JSON.stringify(devices)}
# As in the repository, so that the dependencies are built once.
[profile.dev]
debug = "line-tables-only"
# As in a release build.
package.${name}.strip = "debuginfo"
[dependencies]
outrigger = { path = ${JSON.stringify(join(repository, "crates/outrigger"))}, default-features = false }
`,
  "Cargo.lock": readFileSync(join(repository, "Cargo.lock")),
  "src/main.rs": main,
});

/**
 * Waits for a project's first build, which compiles the dependencies.
 * @param {Page} page
 */
export async function built(page) {
  const status = page.getByRole("status");
  await status.getByText(/Up to date|failed/).waitFor({ timeout: 1_800_000 });
  assert.match((await status.textContent()) ?? "", /Up to date/, (await page.locator("#problems").textContent()) ?? "");
}

/** @param {Page} page */
export async function copyLink(page) {
  await page.getByRole("button", { name: "Copy link" }).click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}
