import assert from "node:assert/strict";
import { before, it } from "node:test";
import { card, focused, heading, nextRefresh, photograph } from "./support/browser.js";
import { putMany } from "./support/objects.js";

export function scale(world) {
  before(() => putMany(world.system));

  it("pages through and searches 10,000 primaries, and never holds more than a page", async (test) => {
    const page = await world.open(test);
    const sizes = [];
    page.on("response", (it) => sizes.push(Number(it.headers()["content-length"])));
    await card(page, "Health").getByRole("link", { name: "10,000" }).click();
    await page.getByText("1–50 of 10,000").waitFor();
    await photograph(page, "many");
    await page.getByRole("link", { name: "Next" }).press("Enter");
    await page.getByText("51–100 of 10,000").waitFor();
    assert.equal(await focused(page), "Next");
    await page.getByRole("link", { name: "Last" }).press("Enter");
    await page.getByRole("link", { name: "config/item-09999" }).waitFor();
    assert.ok((await page.locator("*").count()) < 1000);

    await page.getByLabel("Filter by name").pressSequentially("item-077");
    await page.getByText("1–50 of 100", { exact: true }).waitFor();
    await nextRefresh(page, "primaries");
    await page.keyboard.type("42");
    await page.getByText("1–1 of 1", { exact: true }).waitFor();
    await card(page, "Primaries").getByRole("link", { name: "config/item-07742" }).click();
    await heading(page, "config/item-07742").waitFor();
    assert.ok(Math.max(...sizes) < 50_000, `an answer had ${Math.max(...sizes)} bytes`);
  });
}
