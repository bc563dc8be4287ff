// What the jobs in `page.cjs` are done with: a server, and tabs of headless Chromium that are worked by keyboard alone.
// With SHOTS set to a directory, each view that a job looks at is saved there.
const { execFileSync, spawn, spawnSync } = require("node:child_process");
const { once } = require("node:events");
const { chromium } = require("playwright-core");

/** Starts `implement serve`, and gives its process and its signed-in link. */
async function serve(port = 0) {
  const child = spawn("implement", ["serve", "--port", port, "--json"], { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => child.kill());
  const { url, token } = JSON.parse((await once(child.stdout, "data"))[0]);
  return { url, link: `${url}/#token=${token}`, stop: () => child.kill() && once(child, "exit") };
}

/** Types a command in the repository, as a person in a terminal would. */
function terminal(script) {
  return spawnSync("bash", ["-c", script], { encoding: "utf8" }).stdout.trim();
}

class Tab {
  /** Whatever must never happen on any page is added to `faults`. */
  constructor(page, faults) {
    this.page = page;
    this.faults = faults;
    page.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 300_000));
    page.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || faults.push(`request ${request.url()}`));
    page.on("console", (message) => message.text().startsWith("Failed to load resource") || faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.message));
  }

  shown(text, within = "body") {
    return this.page.locator(within).getByText(text).locator("visible=true").first();
  }

  sees(text, within) {
    return this.shown(text, within).waitFor();
  }

  missesNow(text, within) {
    return this.shown(text, within).waitFor({ state: "hidden" });
  }

  async tabTo(target) {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses++) {
      if (presses > 300) throw new Error(`Tab never reaches ${target}`);
      await this.page.keyboard.press("Tab");
    }
  }

  box(label) {
    return this.page.getByLabel(label).locator("visible=true").and(this.page.locator("input, textarea, select")).first();
  }

  async type(label, text) {
    await this.tabTo(this.box(label));
    await this.page.keyboard.type(text);
  }

  /** Presses a button, follows a link or unfolds details. */
  async press(text, within = "main") {
    await this.page.locator("body:not(.is-sending)").waitFor();
    await this.tabTo(this.page.locator(within).locator("button, a, summary").filter({ hasText: text }).first());
    await this.page.keyboard.press("Enter");
  }

  async go(view) {
    await Promise.all([this.page.waitForEvent("load"), this.press(view, "nav")]);
    await this.page.locator("h1").waitFor();
  }

  /** Checks the view at a phone's width and in dark mode. */
  async look(name) {
    const backgrounds = new Set();
    for (const [width, colorScheme] of [[360, "dark"], [1280, "light"]]) {
      await this.page.setViewportSize({ width, height: 800 });
      await this.page.emulateMedia({ colorScheme });
      if (await this.page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) this.faults.push(`${name} overflows ${width}`);
      backgrounds.add(await this.page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      if (process.env.SHOTS) await this.page.screenshot({ path: `${process.env.SHOTS}/${name}-${colorScheme}.png`, fullPage: true });
    }
    if (backgrounds.size < 2) this.faults.push(`${name} has no dark scheme`);
    if (await this.page.locator("main :is(script, img, iframe, [onerror], a[href^=javascript])").count()) this.faults.push(`${name} has markup from a model`);
    const flag = (await this.page.locator("body").innerText()).match(/(?<!diff) --[a-z][a-z-]+/);
    if (flag) this.faults.push(`${name} names the flag${flag}`);
  }
}

/** Does `job` in a signed-in tab, and prints the faults as JSON. */
async function run(job) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const context = await browser.newContext({ timezoneId: "Asia/Kolkata" });
  const faults = [];
  const open = async (link) => {
    const tab = new Tab(await context.newPage(), faults);
    await tab.page.goto(link);
    return tab;
  };
  const server = await serve();
  const tab = await open(server.link);
  try {
    await job(tab, { server, open, context });
    console.log(JSON.stringify(faults));
  } catch (error) {
    console.error(error, faults, await tab.page.locator("body").innerText());
    process.exitCode = 1;
  }
  await browser.close();
  process.exit();
}

module.exports = { run, serve, terminal };
