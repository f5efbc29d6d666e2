// Starts `outrigger explore` on files of a test's own, and opens its page in Chromium.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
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
  return { page, save, server };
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

/** @param {Page} page */
export async function copyLink(page) {
  await page.getByRole("button", { name: "Copy link" }).click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}
