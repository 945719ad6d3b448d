import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { it } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { heading } from "./support/browser.js";
import { eventually } from "./support/system.js";

const NOBODY = 65534;

async function send(ui, path, headers = {}, method = "POST") {
  const usual = { Authorization: `Bearer ${ui.token}`, "Content-Type": "application/json" };
  const sent = request(ui.origin + path, { method, agent: false, headers: { ...usual, ...headers } });
  const [response] = await once(sent.end(method === "POST" ? "{}" : undefined), "response");
  return response.resume();
}

export function access(world) {
  const { system } = world;
  const status = async (...args) => (await send(world.ui, ...args)).statusCode;

  it("answers only its own page, on its own host, with the secret", async () => {
    assert.match(world.ui.origin, /^http:\/\/127\.0\.0\.1:\d+$/);
    assert.equal(await status("/api/status"), 200);
    assert.equal(await status("/api/status", { Authorization: "Bearer 0" }), 401);
    assert.equal(await status("/api/status", { Origin: "http://127.0.0.1:1" }), 403);
    assert.equal(await status("/api/status", { Host: "rebound.test" }), 403);
    assert.equal(await status("/", { Host: "rebound.test" }, "GET"), 403);
    const policy = (await send(world.ui, "/", {}, "GET")).headers["content-security-policy"];
    assert.match(policy, /^default-src 'none'; script-src 'self';/);
    assert.doesNotMatch(policy, /unsafe|\*/);
  });

  it("passes on nothing that could change anything", async () => {
    for (const name of ["trigger", "pause", "plan", "..%2Fknockontriggers", "status%2F..%2F..%2Fknockontriggers"]) {
      assert.equal(await status(`/api/${name}`), 404, name);
    }
  });

  it("takes the secret out of the address, and asks for it if it is missing", async (test) => {
    const page = await world.open(test);
    assert.equal(page.url(), `${world.ui.origin}/#/`);
    assert.deepEqual(await page.context().cookies(), []);
    await page.evaluate(() => localStorage.clear());
    await page.reload();
    await page.getByRole("alert").getByText("Open the whole link").waitFor();
    assert.equal(await page.locator("main").textContent(), "");
  });

  it("cannot be read or framed by another site, even one that has the secret", async (test) => {
    const site = createServer((_, response) => response.setHeader("Content-Type", "text/html").end("<p>"));
    await once(site.listen(0, "127.0.0.1"), "listening");
    const page = await world.browser.newPage();
    test.after(() => page.close().then(() => site.close()));
    await page.goto(`http://127.0.0.1:${site.address().port}`);
    const read = await page.evaluate(
      async ({ origin, token, link }) => {
        const frame = Object.assign(document.createElement("iframe"), { src: link });
        await new Promise((resolve) => document.body.append(Object.assign(frame, { onload: resolve })));
        const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
        return fetch(`${origin}/api/status`, { method: "POST", headers, body: "{}" }).then(
          () => true,
          () => false,
        );
      },
      { origin: world.ui.origin, token: world.ui.token, link: world.ui.link },
    );
    assert.equal(read, false);
    assert.match(page.frames()[1].url(), /^chrome-error:/);
  });

  const skip = process.getuid() !== 0 && "only root can play another user";
  it("refuses another user of the machine, even one who has the secret", { skip }, async () => {
    const script = `
      const [origin, token, uid] = process.argv.slice(1);
      process.setuid(Number(uid));
      const headers = { Authorization: "Bearer " + token, "Content-Type": "application/json" };
      fetch(origin + "/api/status", { method: "POST", headers, body: "{}" }).then((it) => it.text()).then(console.log);`;
    const as = async (uid) =>
      (await promisify(execFile)(process.execPath, ["-e", script, world.ui.origin, world.ui.token, uid])).stdout;
    assert.match(await as(0), /"operators"/);
    assert.equal(await as(NOBODY), "This page is only for the user who started it.\n");
  });

  it("opens a browser without putting the secret on a command line", async (test) => {
    const browser = join(system.dir, "browser");
    writeFileSync(browser, '#!/bin/sh\necho "$@" >"$0.arguments"\n', { mode: 0o755 });
    const ui = await system.ui(["--open"], { BROWSER: browser });
    const file = await eventually("the browser", () => readFileSync(`${browser}.arguments`, "utf8").trim());
    assert.ok(!`${file} ${readFileSync(`/proc/${ui.pid}/cmdline`)}`.includes(ui.token));
    assert.equal(statSync(file).mode & 0o777, 0o600);
    const page = await world.browser.newPage();
    test.after(() => page.close());
    await page.goto(pathToFileURL(file).href);
    await heading(page, "Operators").waitFor();
    await ui.end();
    assert.ok(!existsSync(file));
  });

  it("says so if its port is taken", async () => {
    await assert.rejects(
      system.run("ui", "--port", new URL(world.ui.origin).port),
      /cannot listen on 127.0.0.1:\d+: Address/,
    );
  });
}
