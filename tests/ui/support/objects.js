// The objects that the tests look at.

import { eventually } from "./system.js";

export const MANY = 10_000;
export const READERS = 60;
export const MARKUP = `<img src=x onerror=alert(1)>"'&amp;</a><script>alert(2)</script>`;
const EXAMPLE = "example.knockon.dev";

export function route(group, resource, name, namespace = "default") {
  return `object?${new URLSearchParams({ ...(group && { group }), resource, namespace, name })}`;
}

export const targetRoute = (name) => route(EXAMPLE, "targets", name);
export const PLANE_ROUTE = route("core.openstack.org", "openstackcontrolplanes", "plane");

export function put(system, apiVersion, kind, name, fields, { namespace = "default", plural, manager } = {}) {
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const path = `${root}${namespace && `/namespaces/${namespace}`}/${plural ?? `${kind.toLowerCase()}s`}`;
  return system.apply(path, name, { apiVersion, kind, ...fields }, manager);
}

export function putTarget(system, name, secretName, manager) {
  return put(system, `${EXAMPLE}/v1`, "Target", name, { spec: { secretName } }, { manager });
}

export function putSecret(system, name, key, manager) {
  return put(system, "v1", "Secret", name, { stringData: { [key]: "hunter2" } }, { manager });
}

export function untilRun(system, primary, outcome = "Succeeded") {
  return eventually(`a run of ${primary}`, async () => {
    const { entries } = await system.ask("history", primary);
    return entries.some((it) => it.outcome === outcome);
  });
}

/** The Targets `a` and `b` read one Secret, and many more read another. */
export async function putExample(system) {
  await putSecret(system, "db", "password");
  await putSecret(system, "shared", "key");
  await put(system, `${EXAMPLE}/v1`, "Config", "greeting", { spec: { targetNames: ["a"], value: "hello" } });
  for (const name of ["a", "b"]) await putTarget(system, name, "db");
  await Promise.all(Array.from({ length: READERS }, (_, n) => putTarget(system, `reader-${n}`, "shared")));
  await eventually("every Target to have run", async () => {
    const [secret, status] = [await system.ask("impact", "secret/shared"), await system.ask("status", "example")];
    return secret.wakes.length === READERS && !status.operators[0].backlog;
  });
  await untilRun(system, "target/a");
}

/** Its first run creates an OpenStackVersion, which is another operator's primary. */
export async function putPlane(system) {
  const spec = {
    secret: "passwords",
    storageClass: "local",
    galera: { templates: { openstack: { storageRequest: "1Gi" } } },
    rabbitmq: { templates: { rabbitmq: {} } },
    memcached: { templates: { memcached: {} } },
    keystone: {},
  };
  await put(system, "core.openstack.org/v1beta1", "OpenStackControlPlane", "plane", { spec });
  await untilRun(system, "openstackversion/plane");
}

/** An operator with no replica, whose primaries are the Configs of one namespace. */
export async function putMany(system) {
  await put(system, "v1", "Namespace", "many", {}, { namespace: "" });
  let next = 0;
  const work = async () => {
    while (next < MANY) {
      const name = `item-${String(next++).padStart(5, "0")}`;
      await put(system, `${EXAMPLE}/v1`, "Config", name, { spec: {} }, { namespace: "many" });
    }
  };
  await Promise.all(Array.from({ length: 16 }, work));
  const spec = {
    serviceAccount: { namespace: "knockon", name: "knockon-example" },
    revision: "1",
    primary: { group: EXAMPLE, version: "v1", resource: "configs", namespaces: ["many"] },
  };
  await put(
    system,
    "knockon.dev/v1alpha1",
    "OperatorInputs",
    "many",
    { spec },
    { namespace: "", plural: "operatorinputs" },
  );
  await eventually("the backlog", async () => (await system.ask("status", "many")).operators[0].backlog === MANY);
}

/** A Target with markup in its error, in its cause's author and in the name that it looks for. */
export async function putHostile(system) {
  const admission = "admissionregistration.k8s.io/v1";
  const rule = { apiGroups: [EXAMPLE], apiVersions: ["*"], operations: ["UPDATE"], resources: ["targets/status"] };
  const validations = [{ expression: "object.metadata.name != 'hostile'", message: `${MARKUP}\u202e!` }];
  const spec = { matchConstraints: { resourceRules: [rule] }, validations };
  const plural = "validatingadmissionpolicies";
  await put(system, admission, "ValidatingAdmissionPolicy", "hostile", { spec }, { namespace: "", plural });
  const binding = { spec: { policyName: "hostile", validationActions: ["Deny"] } };
  await put(system, admission, "ValidatingAdmissionPolicyBinding", "hostile", binding, { namespace: "" });
  // The policy takes a moment to come into force, and only a new status is written.
  let attempt = 0;
  await eventually("a failed run", async () => {
    const config = { spec: { targetNames: ["hostile"], value: String(attempt++) } };
    await put(system, `${EXAMPLE}/v1`, "Config", "hostile", config, { manager: MARKUP });
    await putTarget(system, "hostile", MARKUP.replaceAll("/", ""), MARKUP);
    return (await system.ask("why", "target/hostile")).explanations[0].lastRun.outcome === "Failed";
  });
  await untilRun(system, "target/hostile", "Failed");
}
