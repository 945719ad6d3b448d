import assert from "node:assert/strict";
import { it } from "node:test";
import { assertUsable, card, go, heading, open, photograph } from "./support/browser.js";
import { PLANE_ROUTE, put, putSecret, putTarget, READERS, route, targetRoute } from "./support/objects.js";

export function pages(world) {
  const { system } = world;

  it("shows each operator's health, and leads to its primaries and inputs", async (test) => {
    const page = await world.open(test);
    const row = card(page, "Health").getByRole("row", { name: /^example/ });
    assert.deepEqual((await row.getByRole("cell").allTextContents()).slice(0, 6), [
      "example",
      "Healthy",
      "targets",
      "1",
      "3/3",
      String(READERS + 2),
    ]);
    await row.getByRole("link", { name: "example" }).click();
    await card(page, "Inputs").getByRole("row", { name: "secrets v1 Synced" }).waitFor();
    await page.getByRole("link", { name: "target/a", exact: true }).click();
    await heading(page, "target/a").waitFor();
    await page.goBack();
    await heading(page, "example").waitFor();
  });

  it("keeps the graph and the timeline up to date", async (test) => {
    const page = await world.open(test, targetRoute("b"));
    const node = (name) => page.getByRole("group", { name: "Graph" }).getByRole("link", { name });
    await node("secret db").waitFor();
    await putTarget(system, "b", "later", "ada");
    await node("absent secret later").waitFor();
    assert.equal(await node("secret db").count(), 0);
    await putSecret(system, "later", "key", "grace");
    await card(page, "Timeline").getByText("secret/later created by grace").waitFor();
    assert.doesNotMatch(await page.content(), /hunter2/);
    await putTarget(system, "b", "db");
    await card(page, "Summary for example").getByText("target/b updated by tests").waitFor();
    await node("secret db").click();
    await heading(page, "secret/db").waitFor();
  });

  it("folds many readers into a box that opens as a list", async (test) => {
    const page = await world.open(test, route("", "secrets", "shared"));
    await page.getByRole("link", { name: `targets ${READERS} objects` }).click();
    await page.getByText(`1–50 of ${READERS}`).waitFor();
    await page.getByRole("link", { name: "Graph" }).click();
    await page.getByRole("group", { name: "Graph" }).waitFor();
  });

  it("follows a cascade from one operator to another", async (test) => {
    const page = await world.open(test, route("core.openstack.org", "openstackversions", "plane"));
    await card(page, "Timeline").getByTitle("Show its cascade").last().click();
    const runs = card(page, "Cascade").getByRole("listitem");
    const chosen = runs.and(page.locator("[aria-current]"));
    // The first run to touch it is the plane's, which created it.
    await chosen.getByRole("link", { name: "openstackcontrolplane/plane" }).waitFor();
    const below = page.locator(`[aria-level="${Number(await chosen.getAttribute("aria-level")) + 1}"]`);
    const woken = runs.and(below).filter({ hasText: "control-plane-version" }).first();
    assert.match(await woken.textContent(), /^openstackversion\/plane/);
    await chosen.getByRole("link").click();
    await heading(page, "openstackcontrolplane/plane").waitFor();
    await woken.waitFor();
    await photograph(page, "cascade");
  });

  it("shows every run that one change to a Secret woke", async (test) => {
    const page = await world.open(test, targetRoute("a"));
    await putSecret(system, "db", "rotated", "rotator");
    await card(page, "Cascade").getByText("secret/db updated by rotator").waitFor();
    await page.getByRole("link", { name: "See all that this change woke" }).click();
    await heading(page, "secret/db").waitFor();
    await card(page, "Cascade").getByText("2 runs in").waitFor();
    const names = await card(page, "Cascade").getByRole("listitem").getByRole("link").allTextContents();
    assert.deepEqual(names.sort(), ["target/a", "target/b"]);
    await photograph(page, "secret");
  });

  it("says who paused a primary or an operator, and why", async (test) => {
    await system.run("pause", "target/a", "--reason", "moving the database");
    const page = await world.open(test, targetRoute("a"));
    await card(page, "Timeline")
      .getByText(/Paused by admin .* ago: moving the database/)
      .waitFor();
    await page.getByText("not before it is resumed").waitFor();
    await photograph(page, "paused");
    await go(page, "");
    await card(page, "Pauses").getByRole("link", { name: "target/a" }).waitFor();
    await system.run("resume", "target/a");
    await card(page, "Pauses").waitFor({ state: "detached" });
    await system.run("pause", "example", "--reason", "upgrade");
    await card(page, "Health")
      .getByRole("row", { name: /^example Paused/ })
      .waitFor();
    await system.run("resume", "example");
  });

  it("is legible in light and dark, wide and narrow", async (test) => {
    const backgrounds = new Set();
    for (const [colorScheme, width] of [
      ["light", 1280],
      ["dark", 1280],
      ["light", 420],
    ]) {
      const page = await world.open(test, "", { colorScheme, viewport: { width, height: 860 } });
      const routes = {
        operator: "primaries?operator=example",
        target: targetRoute("a"),
        plane: PLANE_ROUTE,
        operators: "",
      };
      for (const [name, route] of Object.entries(routes)) {
        await go(page, route);
        await photograph(page, `${name}-${colorScheme}-${width}`);
        await assertUsable(page);
      }
      const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      const before = await background();
      backgrounds.add(before);
      await page.getByLabel("Theme").selectOption(colorScheme === "dark" ? "light" : "dark");
      await page.reload();
      assert.notEqual(await background(), before);
    }
    assert.equal(backgrounds.size, 2);
  });

  it("shows only what the user may list", async (test) => {
    const rbac = "rbac.authorization.k8s.io/v1";
    const rules = [{ verbs: ["list"], apiGroups: ["example.knockon.dev"], resources: ["targets"] }];
    await put(system, rbac, "Role", "bob", { rules });
    const binding = { roleRef: { kind: "Role", name: "bob" }, subjects: [{ kind: "User", name: "bob" }] };
    await put(system, rbac, "RoleBinding", "bob", binding);
    const page = await open(test, world.browser, await system.ui(["--as", "bob"]), "primaries");
    await page.getByText(`1–50 of ${READERS + 2}`).waitFor();
    await go(page, targetRoute("a"));
    await page.getByText("This leaves out what you may not list.").waitFor();
    assert.doesNotMatch(await page.locator("main").textContent(), /secret|greeting/);
    await go(page, route("", "secrets", "db"));
    await card(page, "Dependencies").getByText('the user "bob" may not list secrets').waitFor();
  });

  it("keeps what it knew when its server ends, and says so", async (test) => {
    const ui = await system.ui();
    const page = await open(test, world.browser, ui, "primaries?operator=nobody");
    await page.getByText('there is no operator "nobody"').waitFor();
    await go(page, "");
    assert.equal(await ui.end(), 0);
    await page.getByRole("alert").getByText("knockon ui does not answer").waitFor();
    assert.equal(await page.locator("main.stale").getByRole("link", { name: "example" }).count(), 1);
  });
}
