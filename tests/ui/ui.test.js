// `knockon ui` in Chromium, on one sandbox. The cases run in order, and later ones add to it.

import { after, before, describe } from "node:test";
import { access } from "./access.js";
import { hostile } from "./hostile.js";
import { keyboard } from "./keyboard.js";
import { pages } from "./pages.js";
import { scale } from "./scale.js";
import { launch, open } from "./support/browser.js";
import { putExample, putPlane } from "./support/objects.js";
import { System } from "./support/system.js";

describe("knockon ui", () => {
  const world = {
    system: new System(),
    open: (test, route, options) => open(test, world.browser, world.ui, route, options),
  };

  before(async () => {
    world.browser = await launch();
    await world.system.start("example,control-plane");
    await putPlane(world.system);
    await putExample(world.system);
    world.ui = await world.system.ui();
  });

  after(async () => {
    await world.browser?.close();
    await world.system.stop();
  });

  for (const suite of [pages, keyboard, access, hostile, scale]) describe(suite.name, () => suite(world));
});
