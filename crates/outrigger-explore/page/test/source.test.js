// The page on a CUDA file, with NVIDIA's real tools.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertInSight, atBothWidths, explore, line, linked, pane } from "./harness.js";

const KERNEL = `#include "factor.h"
__global__ void scale(float *x) {
  x[threadIdx.x] *= FACTOR;
}
void launch(float *x) {
  scale<<<1, 77>>>(x);
}
`;

test("each pane has its own compiler and variant, and saving rebuilds with errors in place", async (t) => {
  const { page, save } = await explore(t, { "k.cu": KERNEL, "factor.h": "#define FACTOR 3.0f\n" }, [
    "k.cu",
    "--",
    "-arch=sm_80",
  ]);
  const [source, host, devices] = [pane(page, "Source"), pane(page, "Host"), pane(page, "Device")];
  await line(devices, "mul.f32").waitFor();
  await line(source, "scale<<<", ".band").click();
  await linked(host, "0x10000004d");

  await page.getByRole("button", { name: "+ Device" }).click();
  const sass = devices.nth(1);
  await sass.getByLabel("Image").selectOption(await devices.first().getByLabel("Image").inputValue());
  await sass.getByLabel("Device compiler").selectOption("ptxas");
  assert.equal(await sass.getByLabel("Variant").inputValue(), "sm_80");
  await sass.getByLabel("Variant").selectOption("sm_75");
  await sass.getByText(/step 1 of 1 failed[^]*ptxas fatal/).waitFor();
  await sass.getByLabel("Variant").selectOption("sm_120");
  await line(source, "*= FACTOR").hover();
  await linked(sass, /FMUL .*, 3 /);
  await linked(devices.first(), "mul.f32");

  save("k.cu", KERNEL.replace("*= FACTOR", "*= missing"));
  const note = source.locator(".diagnostic.error");
  assert.match((await note.textContent()) ?? "", /"missing" is undefined/);
  assert.equal(await source.locator(".cm-line:has(.blamed)").textContent(), "  x[threadIdx.x] *= missing;");
  assert.match((await page.getByRole("status").textContent()) ?? "", /Build failed/);
  assert.equal(await page.locator(".band, .linked").count(), 0);

  save("k.cu", KERNEL);
  await note.waitFor({ state: "detached" });
  save("factor.h", "#define FACTOR 5.0f\n");
  await line(sass, /FMUL .*, 5 /).waitFor();
  assert.equal(await sass.getByLabel("Variant").inputValue(), "sm_120");
});

test("a file without a kernel says so, and an error fits into a narrow pane", async (t) => {
  const blend = "__device__ float blend(float a, float b, float t) { return t < 0 ? a : a + (b - a) * t; }\n";
  const { page, save } = await explore(t, { "k.cu": blend }, ["k.cu"]);
  const [source, device] = [pane(page, "Source"), pane(page, "Device")];
  for (const index of [0, 1]) {
    await device.getByLabel("Image").selectOption({ index });
    await atBothWidths(page, "no-kernels", () => device.getByText(/This image has no kernels.*-rdc=true/).waitFor());
  }
  save("k.cu", blend.replace("* t;", `* ${"a_name_that_is_not_declared_".repeat(4)};`));
  await atBothWidths(page, "error", () => assertInSight(source.locator(".diagnostic.error"), source));
});
