// The page on NVIDIA's cuSPARSE, whose path is in `CUSPARSE`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { atBothWidths, choose, explore, line, pane, settled, target } from "./harness.js";

const LIMIT_SECONDS = 10;

/** @typedef {{kind: string, size: number, kernels: {name: string}[]}} Image */

test("any kernel of a large library is on screen soon after its name is entered", async (t) => {
  const library = process.env.CUSPARSE;
  assert.ok(library, "set CUSPARSE to the path of libcusparse.so");
  const report = execFileSync(join(target, "debug/outrigger"), ["inspect", "--json", library], { maxBuffer: 1 << 30 });
  /** @type {Image[]} */
  const images = JSON.parse(report.toString()).images.filter((/** @type {Image} */ image) => image.kernels.length);
  images.sort((a, b) => b.size - a.size);

  const { page } = await explore(t, {}, [library]);
  const device = pane(page, "Device");
  await line(device, "").waitFor({ timeout: 600_000 });
  await settled(page);
  for (const [kind, arch] of [
    ["ptx", "sm_121"],
    ["cubin", "sm_121"],
  ]) {
    await choose(device, "Image", `. ${kind} ${arch} `);
    const all = images.filter((image) => image.kind === kind);
    // The largest images take longest.
    const names = [0, 1, 2, 9, 20, all.length >> 1, all.length - 1].map(
      (index) => all[index].kernels.at(-1)?.name ?? "",
    );
    for (const name of new Set(names)) {
      await settled(page);
      const start = performance.now();
      await device.getByLabel("Only functions").fill(name);
      await page.keyboard.press("Enter");
      await settled(page);
      await line(device, name).waitFor({ timeout: 1000 * LIMIT_SECONDS });
      const seconds = (performance.now() - start) / 1000;
      t.diagnostic(`${kind}: ${seconds.toFixed(1)} s`);
      assert.ok(seconds < LIMIT_SECONDS, `${name} took ${seconds} s`);
    }
  }
  await atBothWidths(page, "library", () => device.locator(".tok-heading").first().waitFor());
});
