// Opens a page in headless Chromium and prints, as JSON, what a visitor would meet.
// Usage: node report.cjs PAGE [FILTER_ID...]. Each filter is clicked in turn.
const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

async function visit(browser, url, filters) {
  const page = await browser.newPage({ offline: true });
  page.setDefaultTimeout(300_000);
  const seen = { requests: [], complaints: [], shown: [], backgrounds: [], overflows: [] };
  page.on("request", (request) => request.url() === url || seen.requests.push(request.url()));
  page.on("console", (message) => seen.complaints.push(message.text()));
  await page.goto(url);

  seen.text = await page.locator("body").textContent();
  seen.active = await page.locator("script, img, iframe, object, [onerror], a:not([href^='#'])").count();
  seen.points = await page.locator(".scatter circle:visible").count();
  for (const width of [1280, 360]) {
    await page.setViewportSize({ width, height: 800 });
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) {
      seen.overflows.push(width);
    }
  }
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    seen.backgrounds.push(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  }
  for (const id of filters) {
    await page.locator(`label:has(#${id})`).click();
    seen.shown.push(await page.locator(".finding:visible").evaluateAll((all) => all.map((it) => it.id)));
  }
  return seen;
}

(async () => {
  const [file, ...filters] = process.argv.slice(2);
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    console.log(JSON.stringify(await visit(browser, pathToFileURL(file).href, filters)));
  } finally {
    await browser.close();
  }
})();
