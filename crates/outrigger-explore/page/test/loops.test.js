// What the page says of a project's loops, and how it keeps hold of them. The tests share one project, in their order.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import {
  assertInSight,
  atBothWidths,
  built,
  cargoProject,
  choose,
  chosen,
  explore,
  line,
  linked,
  pane,
  settled,
  target,
} from "./harness.js";

const SHADING = `    dev.for_each(&mut out, |i, item| {
        let level = table[keys[i] as usize];
        let root = level.sqrt();
        *item = brighten(root);
    })?;
`;
const MAIN = `use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

fn brighten(level: f32) -> f32 {
    level.mul_add(3.0, level)
}

fn main() -> Result<(), outrigger::Error> {
    let dev = outrigger::Device::open()?;
    let table = dev.keep(vec![4.0f32; 256])?;
    let keys = Vec::from_iter((0..=255u8).rev());
    let mut out = vec![0.0f32; 256];
${SHADING}    let seen = AtomicU32::new(0);
    dev.for_each(&mut out, |i, item| {
        seen.fetch_xor(i as u32 ^ 54321, Relaxed);
        if *item < 0.0 {
            assert!(std::process::id() > 1, "<b>early</b>");
        }
    })?;
    Ok(())
}
`;
const ADDED = "    dev.for_each(&mut out, |i, item| {\n        *item = (i % 777) as f32;\n    })?;\n";

test("a project's loops", async (t) => {
  const project = cargoProject("my-loops", ["cpu", "cuda", "hip", "opencl"], MAIN);
  const flags = ["--amd-chips", "gfx1100", "--cpu-levels", "x86-64-v3,x86-64-v4"];
  const env = { CARGO_TARGET_DIR: target };
  const { page, save, folder } = await explore(t, project, ["--profile", "run.json", "--", ...flags], env);
  const [source, host, devices, loops, ir] = ["Source", "Host", "Device", "Loops", "IR"].map((name) =>
    pane(page, name),
  );
  const [ptx, other] = [devices.first(), devices.nth(1)];
  /** @param {string} text */
  const click = async (text) => {
    await line(source, text).click({ position: { x: 8, y: 8 } });
    await settled(page);
  };
  await built(page);
  await page.getByRole("button", { name: "+ Device" }).click();
  await Promise.all([line(ptx, ".entry").waitFor(), line(other, "mov").waitFor(), line(host, "my_loops").waitFor()]);

  await t.test("a pane that is still reading opens at the line that is clicked meanwhile", async () => {
    await click("level.mul_add");
    await linked(ptx, "fma.rn.f32");
    await ptx.locator(".cm-scroller").evaluate((scroller) => (scroller.scrollTop = scroller.scrollHeight));
    // The address follows the panes after a short delay.
    await page.waitForTimeout(600);
    let release = () => {};
    const held = new Promise((resolve) => (release = () => resolve(null)));
    await page.route(/\/listing\?/, (route) => held.then(() => route.continue()));
    await page.reload();
    await line(source, "level.sqrt()").click({ position: { x: 8, y: 8 } });
    release();
    await linked(ptx, "sqrt.rn.f32");
    await settled(page);
    await page.unrouteAll({ behavior: "wait" });
  });

  await t.test("a line links to the code that its calls were inlined into, in every pane", async () => {
    await click("level.sqrt()");
    await linked(ptx, "sqrt.rn.f32");
    await linked(other, /vsqrt[ps]s/);
    await choose(other, "Image", /gfx1100 .*:12:/);
    await linked(other, "v_sqrt_f32");
    await choose(other, "Image", /ptx .*:12:/);
    await other.getByLabel("Device compiler").selectOption("ptxas");
    await linked(other, "MUFU.RSQ");
    await click("keys[i]");
    await linked(ptx, "setp.");
    await linked(host, "call");
    await host.getByLabel("Close pane").click();
    await click("= brighten(root)");
    await linked(ptx, "fma.rn.f32");
    await atBothWidths(page, "inlining", async () => {
      await click("level.mul_add");
      await linked(other, "FFMA");
      await line(ptx, "fma.rn.f32").hover();
      assert.match(
        (await page.locator("#trail").textContent()) ?? "",
        /f32.rs:\d+ +inlined in +src.main.rs:4 +inlined in +src.main.rs:15$/,
      );
    });
  });

  await t.test("remarks and transfers say why a loop is as fast as it is", async () => {
    const fact = (/** @type {string} */ subject) => loops.locator(`dt:text-is("${subject}") + dd`).textContent();
    const transfer = (/** @type {string} */ name) => line(loops, name, "tr").locator("td").last().textContent();
    assert.match((await fact("x86-64-v4")) ?? "", /^gangs of \d+ x 1/);
    assert.match((await fact("sm_75")) ?? "", /^variant 0: \d+ registers.*; no spills$/);
    assert.match((await fact("hip")) ?? "", /^vector registers: \d+ on gfx1100$/);
    assert.equal(await transfer("table"), "kept on the device, and used in place");
    assert.deepEqual(await loops.locator("option").allTextContents(), ["src/main.rs:12:9", "src/main.rs:18:9"]);

    const advice = (await fact("sim"))?.match(/no launch .*; run `outrigger sim --profile-json "run.json" -- (".*")`/);
    const run = ["sim", "--profile-json", "run.json", "--", JSON.parse(advice?.[1] ?? "")];
    execFileSync(join(target, "debug/outrigger"), run, { cwd: folder, stdio: "ignore" });
    await line(source, "8 stores with 4.0 sectors each", ".remark.profile").waitFor();
    assert.match((await fact("sim")) ?? "", /^1 launch of /);
    await atBothWidths(page, "remarks", async () => {
      for (const text of ["a bounds check remains", "on x86-64-v3, x86-64-v4, a gang must gather"]) {
        const remark = source.locator('.cm-line:has-text("keys[i]") ~ div .remark', { hasText: text });
        await assertInSight(remark, source);
      }
    });
    await page.getByLabel("Remarks").check();
    assert.equal(await source.locator(".remark").count(), 0);
    await page.getByLabel("Remarks").uncheck();
  });

  await t.test("a click in another loop brings its code, its obstacles and its transfers", async () => {
    await click("fetch_xor");
    await linked(ptx, "54321");
    assert.match(await chosen(other, "Image"), /ptx .*:18:/);
    assert.equal(await chosen(other, "Device compiler"), "ptxas");
    await atBothWidths(page, "transfers", async () => {
      await line(source, /a GPU cannot finish .*getpid/, ".remark.obstacle").waitFor();
      await line(loops, "copied in; changed atomics are copied back", "tr").scrollIntoViewIfNeeded();
    });
    assert.equal(await page.locator("b").count(), 0);
    await click("level.sqrt()");
    await linked(ptx, "sqrt.rn.f32");
  });

  await t.test(
    "each back end's first pass is compared with the shared module, and keys step through them",
    async () => {
      await loops.getByRole("button", { name: "IR by pass" }).click();
      const changes = async (/** @type {RegExp} */ pass) => {
        await choose(ir, "Pass", pass);
        await settled(page);
        return (
          (await ir.locator(".summary").textContent())
            ?.match(/^([\d,]+) .* \+(\d+) −(\d+) in/)
            ?.slice(1)
            .map((text) => Number(text.replace(",", ""))) ?? []
        );
      };
      const [shared] = await changes(/unwind$/);
      await atBothWidths(page, "diff", async () => {
        const [, added, removed] = await changes(/gangs-x86-64-v4$/);
        assert.ok(added > shared && removed < shared, `${shared} +${added} −${removed}`);
      });
      const passes = await page.evaluate(async () => (await (await fetch("state")).json()).build.loops[0].passes);
      const before = (/** @type {string} */ name) =>
        passes[passes.find((/** @type {any} */ pass) => pass.name === name).follows].name;
      assert.deepEqual(["gangs-x86-64-v3", "gangs-x86-64-v4", "x86-64-v4", "sm_70", "amdgcn", "opencl"].map(before), [
        "unwind",
        "unwind",
        "gangs-x86-64-v4",
        "unwind",
        "unwind",
        "unwind",
      ]);

      await choose(ir, "Pass", /amdgcn$/);
      await ir.getByLabel("Next pass").click();
      for (const key of ["]", "[", "1", "[", "]"]) await page.keyboard.press(key);
      assert.match(await chosen(ir, "Pass"), /amdgcn$/);
    },
  );

  await t.test("panes keep their loop when one is added above, and say so when theirs has gone", async () => {
    await choose(other, "Image", /opencl .*:12:/);
    await line(other, "sqrt").waitFor({ state: "attached" });
    save("src/main.rs", MAIN.replace(SHADING, ADDED + SHADING.replace("(root)", "(root / 7.0)")));
    await line(loops, "main.rs:15:9", "option:checked").waitFor({ state: "attached" });
    await settled(page);
    assert.match(await chosen(ptx, "Image"), /ptx .*:15:/);
    assert.match(await chosen(other, "Image"), /opencl .*:15:/);
    assert.deepEqual(
      [await chosen(ir, "Loop"), (await chosen(ir, "Pass")).split(" ")[1]],
      ["src/main.rs:15:9", "amdgcn"],
    );
    await loops.getByText("the profile has no launch of this loop as it is built now").waitFor();
    await click("root / 7.0");
    await linked(ptx, "div.rn.f32");

    save("src/main.rs", MAIN.replace(SHADING, ADDED));
    save("Cargo.toml", project["Cargo.toml"].replace(/devices = .*/, 'devices = ["cuda"]'));
    await other.getByText("has no outrigger-ir opencl code, so this is its ptx sm_70").waitFor();
    await atBothWidths(page, "following", async () => {
      await ptx
        .getByText(/The loop that was at src.main.rs:15:9 is gone, so this is the one at src.main.rs:16:9/)
        .waitFor();
      await ir.getByText("This loop has no pass amdgcn").waitFor();
      await line(ptx, "ld.param").waitFor({ state: "attached" });
    });
  });
});
