// Chromium, and what every page is held to.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { TIMEOUT } from "./system.js";

export function launch() {
  const dirs = process.env.PATH.split(delimiter);
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((it) =>
    dirs.map((dir) => join(dir, it)),
  );
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  assert.ok(executablePath, "install chromium, or set CHROMIUM to its path");
  return chromium.launch({ executablePath, args: ["--disable-quic", "--disable-gpu"] });
}

/**
 * Opens the link in a new profile, and then `route`. The test fails if the page throws, opens a
 * dialog, breaks its security policy or asks another server.
 */
export async function open(test, browser, ui, route = "", options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 860 }, ...options });
  context.setDefaultTimeout(TIMEOUT);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`dialog ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (it) => it.url().startsWith(`${ui.origin}/`) || faults.push(`request to ${it.url()}`));
  page.on("console", (it) => /Content Security|Trusted/.test(it.text()) && faults.push(it.text()));
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(ui.link);
  await heading(page, "Operators").waitFor();
  if (route) await go(page, route);
  return page;
}

/** Changes to another page, and waits until it is shown. */
export async function go(page, route) {
  const old = await page.locator("h1").elementHandle();
  await page.goto(new URL(`#/${route}`, page.url()).href);
  await old.waitForElementState("hidden");
  await page.locator("h1").waitFor();
}

export const heading = (page, name) => page.getByRole("heading", { level: 1, name, exact: true });
export const card = (page, name) => page.getByRole("region", { name, exact: true });
export const focused = (page) => page.evaluate(() => document.activeElement.textContent);

/** Waits until the page has asked again and shown the answer. */
export async function nextRefresh(page, question) {
  for (const _ of [1, 2]) await page.waitForResponse(`**/api/${question}`);
}

/** Checks contrast, names and roles, and that nothing makes the page wider than its window. */
export async function assertUsable(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ preload: false }));
  assert.deepEqual(
    violations.map((it) => `${it.id}: ${it.nodes[0].html} ${it.nodes[0].failureSummary}`),
    [],
  );
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page is too wide");
}

/** Saves a picture if SCREENSHOTS names a directory. */
export async function photograph(page, name) {
  const dir = process.env.SCREENSHOTS;
  if (dir) await page.screenshot({ path: join(dir, `${name}.png`), fullPage: true });
}
