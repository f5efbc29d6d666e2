// The page on a cargo project, built by the real `outrigger build`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { built, cargoProject, explore, line, linked, pane, target } from "./harness.js";

const MAIN = `fn main() {
    let dev = outrigger::Device::open().unwrap();
    let (factor, input) = (std::env::args().count() as f32, vec![1.0f32; 100]);
    let mut out = vec![0.0f32; 100];
    dev.for_each(&mut out, |i, item| {
        *item = input[i] * factor;
    })
    .unwrap();
    let mut counts = [0usize; 9];
    dev.for_each(&mut counts, |i, count| *count = i ^ 12345).unwrap();
}
`.replaceAll("\n", "\r\n");

const PROJECT = cargoProject("my-app", ["cpu", "cuda"], MAIN);

test("a project shows its loops, and saving rebuilds it with errors in place", async (t) => {
  const { page, save } = await explore(t, PROJECT, [], { CARGO_TARGET_DIR: target });
  const [source, host, devices, loops, ir] = ["Source", "Host", "Device", "Loops", "IR"].map((name) =>
    pane(page, name),
  );
  const status = page.getByRole("status");
  await built(page);

  await loops.getByText("1-D index space").waitFor();
  const capture = (/** @type {string} */ name) => line(loops, name, "tr").locator("td").allTextContents();
  assert.match((await capture("input")).join("|"), /^input\|&Vec<f32>\|.*copied in$/);
  assert.match((await capture("factor")).join("|"), /^factor\|&f32\|passed/);
  assert.match((await capture("output")).join("|"), /copied back/);

  await page.getByRole("button", { name: "+ Device" }).click();
  const [ptx, cpu] = [devices.first(), devices.nth(1)];
  await cpu.getByLabel("Image").selectOption({ label: await line(cpu, "cpu x86-64-v4", "option").innerText() });
  await loops.getByRole("button", { name: "IR by pass" }).click();
  await page.locator('[aria-busy="true"]').first().waitFor({ state: "detached" });
  await line(source, "* factor").click();
  await linked(host, "mulss");
  await linked(ptx, "mul.rn.f32");
  await linked(cpu, /vmul[ps]s/);
  await linked(ir, "fmul float");

  assert.equal(await ir.getByLabel("Pass", { exact: true }).locator(":checked").textContent(), "1. extract");
  await page.keyboard.press("5");
  await page.keyboard.press("]");
  await ir.getByText("in this pass").waitFor();
  await ir
    .getByLabel("Pass", { exact: true })
    .selectOption({ label: await line(ir, "x86-64-v4", "option").innerText() });
  await ir.getByLabel("Only functions").fill("avx512");
  await page.keyboard.press("Enter");
  await line(ir, "_avx512(", ".changed").waitFor({ state: "attached" });
  await ir.getByLabel("Only functions").fill("");
  await page.keyboard.press("Enter");

  await loops.getByLabel("Loop").selectOption({ label: "src/main.rs:10:9" });
  await line(ptx, "12345").waitFor();
  assert.equal(await line(loops, "factor", "tr").count(), 0);
  await loops.getByLabel("Loop").selectOption({ index: 0 });

  save("src/main.rs", MAIN.replace("* factor", "* missing"));
  await line(source, "cannot find value `missing`", ".diagnostic.error").waitFor();
  assert.equal(await source.locator(".blamed.error").textContent(), "missing");

  const locking = MAIN.replace("let mut out", "let factor = std::sync::Mutex::new(factor); let mut out");
  save("src/main.rs", locking.replace("* factor", "* *factor.lock().unwrap()"));
  await line(source, /this loop .*Mutex/, ".diagnostic.warning").waitFor();
  assert.equal(await source.locator(".blamed.warning").textContent(), "for_each");

  save("src/main.rs", MAIN.replace("* factor", "/ factor"));
  await line(source, "/ factor").waitFor();
  await status.getByText("Up to date").waitFor();
  await page.locator('[aria-busy="true"]').first().waitFor({ state: "detached" });
  await line(source, "/ factor").click();
  await linked(ptx, "div.rn.f32");
  await linked(ir, "fdiv");
  assert.equal(await source.locator(".diagnostic").count(), 0);
});
