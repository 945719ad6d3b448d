import assert from "node:assert/strict";
import { it } from "node:test";
import { card, focused, heading, nextRefresh } from "./support/browser.js";
import { targetRoute } from "./support/objects.js";

async function tabTo(page, text) {
  for (let presses = 0; (await focused(page)) !== text; presses++) {
    assert.ok(presses < 40, `Tab does not reach ${text}`);
    await page.keyboard.press("Tab");
  }
}

async function press(page, key, expected) {
  await page.keyboard.press(key);
  assert.equal(await focused(page), expected);
}

export function keyboard(world) {
  it("reaches a primary, and walks its graph", async (test) => {
    const page = await world.open(test);
    await tabTo(page, "Skip to the content");
    await page.keyboard.press("Enter");
    await tabTo(page, "control-plane");
    await press(page, "ArrowDown", "control-plane-version");
    await tabTo(page, "example");
    await page.keyboard.press("Enter");
    await heading(page, "example").waitFor();
    await tabTo(page, "target/a");
    await page.keyboard.press("Enter");
    await heading(page, "target/a").waitFor();

    await tabTo(page, "target a");
    await page.keyboard.press("ArrowLeft");
    for (const key of ["ArrowUp", "ArrowDown"])
      if ((await focused(page)) !== "secret db") await page.keyboard.press(key);
    await nextRefresh(page, "graph");
    assert.equal(await focused(page), "secret db");
    await page.keyboard.press("Enter");
    await heading(page, "secret/db").waitFor();
    assert.equal(await focused(page), "secret db");
    await page.keyboard.press("ArrowRight");
    assert.match(await focused(page), /^target [ab]$/);
    await press(page, "ArrowLeft", "secret db");
  });

  it("chooses a run", async (test) => {
    await world.system.run("trigger", "target/a");
    const page = await world.open(test, targetRoute("a"));
    const runs = card(page, "Timeline").getByRole("listitem");
    await runs.first().getByText("triggered by admin").waitFor();
    await runs.first().getByTitle("Show its cascade").focus();
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await page.locator(".runs li:nth-child(2)[aria-current]:focus-within").waitFor();
    assert.doesNotMatch(await card(page, "Cascade").textContent(), /triggered by/);
  });

  it("finds any object as kubectl names it, or else searches the primaries", async (test) => {
    const page = await world.open(test);
    const find = async (text) => {
      await page.keyboard.press("/");
      await page.keyboard.type(text);
      await page.keyboard.press("Enter");
    };
    await find("Secrets/db -n default");
    await heading(page, "secret/db").waitFor();
    await find("cm/none -n kube-system");
    await page.getByText('configmaps "none" in the namespace "kube-system" does not exist').waitFor();
    await find("default/READER-5");
    await page.getByText("1–11 of 11").waitFor();
  });

  it("stands still when Live is off", async (test) => {
    const page = await world.open(test);
    await page.clock.install();
    await nextRefresh(page, "status");
    await page.getByRole("button", { name: "Live" }).press("Space");
    const asked = [];
    page.on("request", (it) => asked.push(new URL(it.url()).pathname));
    await page.clock.runFor(30_000);
    await page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name: "Primaries" }).press("Enter");
    await heading(page, "Primaries").waitFor();
    assert.deepEqual(
      asked.filter((it) => it.startsWith("/api/")),
      ["/api/primaries"],
    );
  });
}
