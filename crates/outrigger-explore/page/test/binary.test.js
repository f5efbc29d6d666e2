// The page on device code as it comes, with no outside compiler.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertInSight, atBothWidths, chosen, copyLink, explore, line, linked, pane, repository } from "./harness.js";

const HEAD = ".version 8.0\n.target sm_80\n";
const SMALL = {
  "k.cu": '#include "lib/h.h"\r\nvoid kernel() {\r\n  load();\r\n  helper();\r\n}\r\n',
  "lib/h.h": "void helper() { multiply(); }\n",
  "k.ptx": `${HEAD}// A comment
.entry kernel()
{
  .reg .f32 %f<3>;
  .loc 1 3 1
  ld.global.f32 %f1, [0];
  .loc 1 4 1
  .loc 2 1 1, function_name helper, inlined_at 1 4 1
  mul.f32 %f2, %f1, %f1;
  .loc 1 3 1
  st.global.f32 [0], %f2;
  .loc 2 1 1
  ret;
}
.func from_a_library()
{
  trap;
}
.file 1 "k.cu"
.file 2 "lib/h.h"
`,
};

test("pointing links source lines and instructions both ways, through inlining", async (t) => {
  const { page } = await explore(t, SMALL, ["k.ptx"]);
  const [source, device] = [pane(page, "Source"), pane(page, "Device")];
  await line(source, "load()").hover();
  assert.deepEqual(await linked(device, "ld.global"), ["ld.global.f32 %f1, [0];", "st.global.f32 [0], %f2;"]);
  assert.equal(await device.locator(".summary").textContent(), "4 instructions · 2 from line 3");

  await line(device, "mul.f32").hover();
  assert.deepEqual(await linked(source, "helper"), ["helper();"]);
  assert.equal(await page.locator("#trail").textContent(), "lib/h.h:1  inlined in  k.cu:4");

  await line(device, "ret;").click();
  assert.deepEqual(await linked(source, "multiply"), ["void helper() { multiply(); }"]);
  assert.equal(await source.getByLabel("Source file").inputValue(), "lib/h.h");
});

test("filters hide noise, and code has colours in both themes", async (t) => {
  const { page } = await explore(t, SMALL, ["k.ptx"]);
  const device = pane(page, "Device");
  await line(device, "mul.f32").waitFor();
  for (const [filter, text] of [
    ["Directives", ".reg"],
    ["Debug", ".loc"],
    ["Comments", "A comment"],
    ["Library code", "trap"],
  ]) {
    assert.equal(await line(device, text).count(), 0, filter);
    await page.getByLabel(filter, { exact: true }).uncheck();
    await line(device, text).waitFor({ state: "attached" });
  }
  await line(pane(page, "Source"), "void", ".tok-typeName").waitFor();
  const colours = () =>
    line(device, "mul.f32").evaluate((row) =>
      [row, ...row.querySelectorAll(".tok-mnemonic, .tok-register")]
        .slice(0, 3)
        .map((part) => getComputedStyle(part).color),
    );
  const light = await colours();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(new Set([...light, ...(await colours())]).size, 6);
  await page.getByRole("button", { name: "Theme" }).click();
  assert.deepEqual(await colours(), light);
});

test("the keyboard alone moves between panes, links, searches and resizes", async (t) => {
  const { page } = await explore(t, SMALL, ["k.ptx"]);
  const [source, device] = [pane(page, "Source"), pane(page, "Device")];
  await line(source, "load()").waitFor();
  for (const key of ["1", "ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
  assert.equal((await linked(device, "ld.global")).length, 2);
  for (const key of ["2", "ArrowDown"]) await page.keyboard.press(key);
  assert.deepEqual(await linked(source, "helper"), ["helper();"]);

  await page.keyboard.press("/");
  await page.keyboard.type("%f2");
  await device.locator(".cm-searchMatch").nth(1).waitFor();
  await page.keyboard.press("Escape");
  await page.keyboard.press("?");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.press("Escape");

  const width = async () => (await source.boundingBox())?.width ?? 0;
  const before = await width();
  await page.keyboard.press("1");
  await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowLeft");
  assert.ok((await width()) < before - 20);
});

test("a link restores the panes, their choices and the filters", async (t) => {
  const file = readFileSync(`${repository}/crates/outrigger-bundle/tests/corpus/hip/k.exe`);
  const { page } = await explore(t, { app: file }, ["app"]);
  await pane(page, "Source").getByText("Compile it with -g").waitFor();
  await pane(page, "Host").getByLabel("Close pane").click();
  await page.getByRole("button", { name: "+ Device" }).click();
  const second = pane(page, "Device").nth(1);
  await second.getByLabel("Image").selectOption({ index: 1 });
  await second.getByLabel("Only functions").fill("block_sum");
  await page.keyboard.press("Enter");
  await line(second, "block_sum(Params").waitFor();
  await page.getByLabel("Comments").uncheck();

  const link = await copyLink(page);
  const other = await page.context().newPage();
  await other.goto(link);
  const restored = pane(other, "Device").nth(1);
  await line(restored, "; _Z9block_sum").waitFor();
  assert.equal(await restored.getByLabel("Image").inputValue(), "1");
  assert.equal(await restored.locator(".summary").textContent(), await second.locator(".summary").textContent());
  assert.equal(await pane(other, "Host").count(), 0);

  for (const nonsense of ["%", '{"panes":[null,{"image":"x","width":-1,"top":1e99}],"hide":3,"line":7}']) {
    await other.goto("about:blank");
    await other.goto(`${link.split("#")[0]}#${nonsense}`);
    await line(pane(other, "Device").last(), "saxpy:").waitFor();
  }
});

test("markup in symbols, sources and file names stays text", async (t) => {
  const markup = "<img src=x onerror=alert(1)>";
  const files = {
    [`${markup}.cu`]: `// </script>${markup}\n`,
    [`${markup}.ll`]: `target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @"${markup}"() {
  ret void, !dbg !2
}
!0 = !DIFile(filename: "${markup}.cu", directory: "")
!1 = !DISubprogram(file: !0)
!2 = !DILocation(line: 1, scope: !1)
`,
  };
  const { page } = await explore(t, files, [`${markup}.ll`]);
  await line(pane(page, "Source"), markup).hover();
  assert.deepEqual(await linked(pane(page, "Device"), "ret"), ["ret void"]);
  for (const place of ["#title", "#trail", ".code-pane select", ".code-pane .cm-content"]) {
    assert.ok((await page.locator(place).first().textContent())?.includes(markup), place);
  }
  assert.equal(await page.locator('img[src="x"]').count(), 0);
});

test("a listing of 200,000 lines links and is searched, with only the lines in sight drawn", async (t) => {
  const lines = Array.from(
    { length: 200_000 },
    (_, n) => `${n % 10 ? "" : `.loc 1 ${n / 10 + 1} 1\n`}add.u32 %r1, %r2, ${n};`,
  );
  const files = {
    "big.cu": Array.from({ length: 20_000 }, (_, n) => `step(${n + 1});`).join("\n"),
    "big.ptx": `${HEAD}.file 1 "big.cu"\n.entry big()\n{\n${lines.join("\n")}\n}\n`,
  };
  const { page } = await explore(t, files, ["big.ptx"]);
  const [source, device] = [pane(page, "Source"), pane(page, "Device")];
  await line(source, "step(2)").hover();
  await linked(device, "19;");
  await page.keyboard.press("1");
  await page.keyboard.press("Control+End");
  await linked(device, "199999;");
  assert.ok((await page.locator(".cm-line").count()) < 1000);
  await page.getByLabel("Debug").uncheck();
  await line(device, ".loc 1 20000").waitFor();
  await device.getByRole("button", { name: "Find" }).click();
  await page.keyboard.type(" 123456;");
  await page.keyboard.press("Enter");
  await linked(source, "step(12346)");
  await device.getByText("1 match", { exact: true }).waitFor();

  const other = await page.context().newPage();
  await other.goto(await copyLink(page));
  assert.equal((await linked(pane(other, "Device"), "123456;")).length, 10);
  await linked(pane(other, "Source"), "step(12346)");
});

test("a rewritten binary is read again, and a stopped explorer is noticed", async (t) => {
  const { page, save, server } = await explore(t, SMALL, ["k.ptx"]);
  await line(pane(page, "Device"), "mul.f32").waitFor();
  save("k.ptx", SMALL["k.ptx"].replace("mul.f32", "div.rn.f32"));
  await line(pane(page, "Device"), "div.rn.f32").waitFor();
  server.kill();
  await page.getByText("The explorer has stopped").waitFor();
});

test("a kernel is found by its name in any image, under a demangled heading, and matches are counted", async (t) => {
  const corpus = `${repository}/crates/outrigger-bundle/tests/corpus`;
  const { page } = await explore(t, { "libk.so": readFileSync(`${corpus}/cuda/libk.so`) }, ["libk.so"]);
  const device = pane(page, "Device");
  const filter = device.getByLabel("Only functions");
  /** @param {string} text */
  const find = async (text) => {
    await filter.fill(text);
    await filter.press("Enter");
  };
  await line(device, "ld.param").waitFor();
  const first = await chosen(device, "Image");
  await filter.fill("neg");
  await device.locator('datalist option[value^="negate"]').waitFor({ state: "attached" });
  await find("negate");
  await atBothWidths(page, "finding", () => device.getByText(/^1 matching kernel in \d+ images · [1-9]/).waitFor());
  assert.notEqual(await chosen(device, "Image"), first);

  await find("block_sum(Params");
  await line(device, "block_sum(Params", ".tok-heading").waitFor();
  await device.getByRole("button", { name: "Find" }).click();
  await page.keyboard.type("block_sum(");
  await device.getByText("1 match", { exact: true }).waitFor();
  await find("absent");
  await device.getByText(`No function's name in this image contains "absent". Nor does a kernel's`).waitFor();
});

test("a new or focused pane comes into sight, and keys do not change its image", async (t) => {
  const file = readFileSync(`${repository}/crates/outrigger-bundle/tests/corpus/hip/k.exe`);
  const { page } = await explore(t, { app: file }, ["app"]);
  const [source, last] = [pane(page, "Source"), pane(page, "Device").last()];
  await line(last, "saxpy:").waitFor();
  await atBothWidths(page, "narrow", async () => {
    for (let added = 0; added < 2; added++) await page.getByRole("button", { name: "+ Device" }).click();
    await assertInSight(last);
    await last.getByLabel("Image").selectOption({ index: 1 });
    await last.getByLabel("Image").focus();
    await page.keyboard.press("1");
    assert.equal(await last.getByLabel("Image").inputValue(), "1");
    await assertInSight(source);
    await page.keyboard.press(String(await page.locator(".pane").count()));
    await assertInSight(last);
  });
});

test("a file without device code says so", async (t) => {
  const file = readFileSync(`${repository}/crates/outrigger-bundle/tests/corpus/host/plain.o`);
  const { page } = await explore(t, { "plain.o": file }, ["plain.o"]);
  await pane(page, "Device").getByText("This build has no device code").waitFor();
});
