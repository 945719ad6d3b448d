// `knockon up` in a sandbox, and what the tests put into it.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { Agent, request } from "node:https";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

export const TIMEOUT = 180_000;
const BINARY = resolve(process.env.KNOCKON_BINARY ?? "target/debug/knockon");

/** Repeats `attempt` until it neither throws nor gives something false. */
export async function eventually(what, attempt) {
  const deadline = Date.now() + TIMEOUT;
  for (;;) {
    let cause;
    try {
      const result = await attempt();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`, { cause });
    await setTimeout(100);
  }
}

export class System {
  dir = mkdtempSync(join(tmpdir(), "knockon-ui-test-"));
  #children = [];
  #server;

  async start(operators) {
    await this.#launch(["up", "--dir", join(this.dir, "up"), "--operators", operators], {}, /^ready/m);
    const { clusters, users } = JSON.parse(readFileSync(this.#kubeconfig));
    const ca = Buffer.from(clusters[0].cluster["certificate-authority-data"], "base64");
    const agent = new Agent({ ca, keepAlive: true, maxSockets: 16 });
    this.#server = { url: clusters[0].cluster.server, token: users[0].user.token, agent };
  }

  async stop() {
    this.#server?.agent.destroy();
    for (const child of this.#children.toReversed()) await end(child);
    rmSync(this.dir, { recursive: true, force: true });
  }

  get #kubeconfig() {
    return join(this.dir, "up", "kubeconfig");
  }

  /** No ambient setting may lead a command to another cluster. */
  get #environment() {
    const kept = Object.entries(process.env).filter(([name]) => !/^KNOCKON_(?!CACHE_DIR)/.test(name));
    return { ...Object.fromEntries(kept), KUBECONFIG: this.#kubeconfig };
  }

  async #launch(args, variables, awaited) {
    const child = spawn(BINARY, args, { env: { ...this.#environment, ...variables } });
    this.#children.push(child);
    let output = "";
    const printed = await new Promise((resolve, reject) => {
      child.on("error", reject).on("close", () => reject(new Error(`knockon ${args[0]} ended: ${output}`)));
      for (const stream of [child.stdout, child.stderr]) {
        stream.on("data", (data) => {
          output += data;
          if (awaited.test(output)) resolve(awaited.exec(output)[0]);
        });
      }
    });
    return { child, printed };
  }

  /** Starts `knockon ui`. */
  async ui(flags = [], variables = {}) {
    const { child, printed } = await this.#launch(["ui", ...flags], variables, /^http:\S+(?=\n)/m);
    const { origin, hash } = new URL(printed);
    return { link: printed, origin, token: hash.replace("#token=", ""), pid: child.pid, end: () => end(child) };
  }

  async run(...args) {
    return (await promisify(execFile)(BINARY, args, { env: this.#environment })).stdout;
  }

  async ask(...args) {
    return JSON.parse(await this.run(...args, "-o", "json"));
  }

  /** A server-side apply of the object `name` in the collection at `path`. */
  async apply(path, name, object, manager = "tests") {
    const { url, token, agent } = this.#server;
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/apply-patch+yaml" };
    const query = new URLSearchParams({ fieldManager: manager, force: true });
    const sent = request(`${url}${path}/${name}?${query}`, { method: "PATCH", agent, headers });
    const [response] = await once(sent.end(JSON.stringify({ metadata: { name }, ...object })), "response");
    const answer = await text(response);
    if (response.statusCode >= 300) throw new Error(answer);
    return JSON.parse(answer);
  }
}

async function end(child) {
  if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, "exit");
  return child.exitCode;
}
