import assert from "node:assert/strict";
import { before, it } from "node:test";
import { assertUsable, card, go, heading, photograph } from "./support/browser.js";
import { MARKUP, PLANE_ROUTE, putHostile, targetRoute } from "./support/objects.js";

/** The fields that hold what somebody wrote. */
const FREE =
  /^(name|namespace|resource|group|cluster|operator|reason|message|error|by|managers|heldBy|selector|version|server|traceId)$/;
const NASTY = `${MARKUP}\u202e\u001b[2J${"W".repeat(250)}`;

function spoil(value, key) {
  if (typeof value === "string") return FREE.test(key) ? NASTY + value : value;
  if (Array.isArray(value)) return value.map((it) => spoil(it, key));
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, it]) => [key, spoil(it, key)]));
}

async function assertInert(page) {
  assert.equal(await page.locator("main :is(img, script), [onerror], main a:not([href^='#/'])").count(), 0);
  const text = await page.locator("body").textContent();
  assert.ok(text.includes("<img src=x onerror=alert(1)>"));
  for (const active of ["\u202e", "\u001b"]) assert.ok(!text.includes(active));
  await assertUsable(page);
}

export function hostile(world) {
  before(async () => {
    await putHostile(world.system);
    await world.system.run("pause", "target/b", "--reason", MARKUP);
  });

  it("shows markup in errors, authors, reasons and names as text", async (test) => {
    const page = await world.open(test);
    await card(page, "First failures").getByText(`${MARKUP}\\u{202e}!`).waitFor();
    await card(page, "Pauses").getByText(MARKUP).waitFor();
    await assertInert(page);
    await photograph(page, "trouble");
    await card(page, "Health")
      .getByRole("row", { name: /^example/ })
      .locator("a.alarming")
      .click();
    await page.getByText("1–1 of 1").waitFor();
    await card(page, "Primaries").getByRole("link", { name: "target/hostile" }).click();
    await card(page, "Timeline").getByText(`by ${MARKUP}`).first().waitFor();
    await assertInert(page);
    await photograph(page, "hostile");
    await page.locator(".node.absent").click();
    await heading(page, `secret/${MARKUP.replaceAll("/", "")}`).waitFor();
    await assertInert(page);
  });

  it("stays text, and keeps its shape, whatever any answer holds", async (test) => {
    const page = await world.open(test, "primaries", { colorScheme: "dark" });
    await page.route("**/api/*", async (route) => {
      const response = await route.fetch();
      await route.fulfill(response.ok() ? { json: spoil(await response.json()) } : { response });
    });
    for (const route of [
      "",
      "primaries?operator=example",
      targetRoute("hostile"),
      `${PLANE_ROUTE}&view=list`,
      targetRoute("b"),
    ]) {
      await go(page, route);
      await assertInert(page);
    }
    await photograph(page, "spoiled");
    await page.unrouteAll({ behavior: "ignoreErrors" });
  });

  it("takes any address", async (test) => {
    const page = await world.open(test);
    const nasty = encodeURIComponent(NASTY);
    for (const route of [
      `primaries?operator=${nasty}`,
      `object?resource=${nasty}&name=${nasty}&run=%&range=constructor`,
    ]) {
      await go(page, route);
      await assertInert(page);
    }
    await go(page, "primaries?offset=-1e99&search=%00");
    await page.getByText("No primary matches.").waitFor();
    await go(page, "__proto__");
    await heading(page, "Operators").waitFor();
  });
}
