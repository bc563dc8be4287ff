// Does each job on the page of `implement serve` in headless Chromium, by keyboard alone, and prints what went wrong as JSON.
// Usage: node page.cjs LINK GO_FILE. Reviewers wait for GO_FILE. With SHOTS set to a directory, each view is saved there.
const { execFileSync } = require("node:child_process");
const { writeFileSync } = require("node:fs");
const { chromium } = require("playwright-core");

async function work(page, link, goFile) {
  const faults = [];
  page.on("request", (request) => request.url().startsWith(new URL(link).origin) || faults.push(`request ${request.url()}`));
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`dialog ${dialog.message()}`) && dialog.dismiss());

  const sees = (text) => page.getByText(text).locator("visible=true").first().waitFor();
  const tabTo = async (target) => {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses++) {
      if (presses > 200) throw new Error(`Tab never reaches ${target}`);
      await page.keyboard.press("Tab");
    }
  };
  const type = (label, text) => tabTo(page.getByLabel(label)).then(() => page.keyboard.type(text));
  const press = (name, within = "body", role = "button") =>
    tabTo(page.locator(within).getByRole(role, { name }).first()).then(() => page.keyboard.press("Enter"));
  const look = async (name) => {
    const backgrounds = new Set();
    for (const [width, colorScheme] of [[360, "dark"], [1280, "light"]]) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) faults.push(`${name} overflows ${width}`);
      backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      if (process.env.SHOTS) await page.screenshot({ path: `${process.env.SHOTS}/${name}-${colorScheme}.png`, fullPage: true });
    }
    if (backgrounds.size < 2) faults.push(`${name} has no dark scheme`);
    if (await page.locator("main :is(script, img, iframe, [onerror], a[href^=javascript])").count()) faults.push(`${name} has markup from a model`);
  };

  await page.goto(link);
  await sees("There is no run yet");
  if (page.url().includes("token")) faults.push("the token stays in the address");
  await press("Start", "nav", "link");
  await type("The ticket", "Ticket 7");
  await look("start");
  await press("Start the review");
  await page.locator("#live li").nth(1).waitFor();
  await look("live");
  writeFileSync(goFile, "");

  await sees("<img src=x onerror=alert(1)>");
  await look("findings");
  await type("Your words on F3", "It is meant.");
  await press("Answer", "#F3");
  await sees("It is meant.");
  await type("Your words on F2", "A matter of taste.");
  await press("Dismiss", "#F2");
  await sees("Undo the dismissal");
  await press("Mark real", "#F1");
  await page.locator("#F1").getByText("marked").first().waitFor();
  await press("Fix this", "#F1");
  await sees("The fix");
  await look("fixed");
  await press("Land");
  await sees("Passed: feature is now at");

  await press("Start", "nav", "link");
  await page.locator("option[value=short_note]").waitFor({ state: "attached" });
  await type("Pipeline", "short");
  await type("topic", "Tabs");
  await press("Run the pipeline");
  await type("What must change", "Too short.");
  await look("vote");
  await press("Request changes");
  await sees("Draft 2");
  await press("Approve");
  await page.locator(".card.document").getByRole("heading", { name: "Draft 2" }).waitFor();
  await look("answer");

  await press("Statistics", "nav", "link");
  await sees("Sole catches against cost");
  await look("statistics");
  await press("Runs", "nav", "link");
  await page.locator(".runs li").nth(1).waitFor();
  await look("runs");
  return faults;
}

(async () => {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const page = await browser.newPage();
  page.setDefaultTimeout(300_000);
  try {
    console.log(JSON.stringify(await work(page, ...process.argv.slice(2))));
  } catch (error) {
    console.error(await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
})();
