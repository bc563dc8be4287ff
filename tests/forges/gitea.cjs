// Prints the text of a pull request's comments as Chromium shows them. SCREENSHOT names a file for a picture.
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

(async () => {
  const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
  const page = await browser.newPage();
  page.setDefaultTimeout(300_000);
  const { origin } = new URL(process.argv[2]);
  await page.route((url) => url.origin !== origin, (route) => route.abort());
  await page.goto(process.argv[2]);
  console.log((await page.locator(".render-content").allTextContents()).join("\n"));
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });
  await browser.close();
})();
