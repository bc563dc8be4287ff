// Jobs on the page of `implement serve`. `tests/cli/served_page.rs` makes the project for each.
// Usage, in that project: node page.cjs JOB
const assert = require("node:assert/strict");
const { run, serve, terminal } = require("./browser.cjs");

const signal = (name) => terminal(`touch "$T/${name}"`);
const scrollY = (tab) => tab.page.evaluate(() => scrollY);
const cards = (tab) => tab.page.locator("article:visible").evaluateAll((all) => all.map((it) => it.id));

async function openBranch(tab) {
  await tab.go("Branches");
  await tab.press("feature");
  await tab.sees("Review of");
}

const jobs = {
  async review(tab) {
    await tab.sees("Not reviewed");
    assert(!tab.page.url().includes("token"));
    await tab.go("Start");
    await tab.sees("Review the branch feature");
    await tab.sees(terminal("pwd -P"));
    await tab.type("The ticket", "Ticket 7");
    await tab.look("start");
    await tab.press("Start the review");
    await tab.sees("at work", "#rounds");
    await tab.look("reviewing");
    signal("go");

    await tab.sees("<img src=x onerror=alert(1)>");
    await tab.sees("Waits for");
    await tab.sees("three BUG", "#proof-F1 .pair");
    const [base, change] = await Promise.all(["On the base", "On the change"].map((side) => tab.shown(side, "#F1").boundingBox()));
    assert.equal(base.y, change.y);
    await tab.look("findings");
    await tab.type("Your words on F3", "It is meant.\n");
    await tab.sees("answered", "#F3");
    await tab.type("Your words on F2", "A matter of taste.\n");
    await tab.press("Dismiss", "#F2");
    await tab.sees("Undo the dismissal");
    await tab.press("Mark F1");
    await tab.press("Real", "#F1");
    await tab.sees("marked it true", "#F1");
    await tab.press("Fix this", "#F1");
    await tab.sees("being fixed", "#F1");
    await tab.sees("fixer", "#at-work");
    await tab.look("fixing");
    signal("fix");

    await tab.sees("Waits for you to land the fixes");
    await tab.sees("three BUG", "#F1 .diff .removed");
    await tab.sees("Afterwards", "#F1");
    await tab.press("What the fixer changed");
    await tab.sees("+three", "#patch .added");
    await tab.look("fixed");
    await tab.go("Branches");
    await tab.look("branches");
    await tab.press("Waits for you to land the fixes");
    await tab.press("Land the fixes");
    await tab.sees("Passed: feature is now at");
    await tab.go("Statistics");
    await tab.sees("Sole catches against cost");
    await tab.look("statistics");
  },

  async vote(tab) {
    await tab.go("Start");
    await tab.type("Pipeline", "d");
    await tab.type("request", "Spaces");
    await tab.box("Pipeline").selectOption("research");
    await tab.sees("Three or four model families");
    assert.equal(await tab.box("request").inputValue(), "Spaces");
    await tab.box("Pipeline").selectOption("note");
    await tab.sees("Spaces", "#unsent");
    await tab.type("topic", "Tabs");
    await tab.press("Run the pipeline");
    await tab.sees("Draft 1", ".draft");
    await tab.press("Request changes");
    await tab.type("What must change", "Use Redis.\n# of retries is unbounded\nAdd metrics.");
    await tab.look("vote");
    await tab.press("Request changes");
    await tab.sees("Draft 2", ".draft");
    assert.equal(await tab.box("What must change").inputValue(), "");
    await tab.go("Branches");
    await tab.sees("Tabs");
    await tab.press("Waits for your vote");
    await tab.press("Approve");
    await tab.sees("Draft 2", "#text");
    await tab.press("Read write", "#text-1-1-1");
    await tab.sees("Draft 1");
    await tab.press("Mark F2");
    await tab.type("The finding that F2 duplicates", "F1\n");
    await tab.sees("It is a duplicate of F1");
    assert.equal(await tab.shown("not confirmed").filter({ hasText: "human" }).count(), 0);
    await tab.look("approved");
  },

  async research(tab) {
    await tab.go("Start");
    await tab.box("Pipeline").selectOption("research");
    await tab.sees("Three or four model families");
    await tab.type("request", "Which queue?");
    await tab.press("Run the pipeline");
    await tab.sees("3 of 5 phases passed");
    await tab.sees("merges: merge", "#at-work");
    await tab.missesNow("in 0 calls");
    await tab.look("researching");
    signal("go");
    await tab.sees("Passed: research");
    await tab.sees("Author");
    await tab.press("Read critique of answers-1");
    await tab.sees("A critique by");
    assert.equal(await tab.page.locator("#caveats p").filter({ hasText: "family" }).count(), 1);
    await tab.look("research");
  },

  async commands(tab) {
    terminal("implement --no-fix --detach");
    await openBranch(tab);
    await tab.sees("$ echo '<b>one</b>'", "#at-work");
    await tab.sees("on the base", "#at-work");
    await tab.look("commands");
    await tab.press("Stop");
    await tab.sees("Resume");
    await tab.missesNow("at work");
  },

  async present(tab, { server, open, context }) {
    terminal("implement --no-fix");
    const list = await open(server.url);
    await openBranch(tab);
    await tab.page.locator("label:has(#by-0)").click();
    await tab.type("Your words on F9", "Half a thou");
    const [top, order] = [await scrollY(tab), await cards(tab)];
    const place = (await tab.box("Your words on F9").boundingBox()).y;
    assert(top > 0);

    terminal("implement dismiss F1 --reason 'From the terminal.'");
    await tab.sees("From the terminal.");
    await list.sees("1 finding dismissed");
    await tab.page.keyboard.type("ght");
    assert.equal(await tab.box("Your words on F9").inputValue(), "Half a thought");
    assert(await tab.page.locator("#by-0").isChecked());
    assert.deepEqual(await cards(tab), order);
    assert(Math.abs((await tab.box("Your words on F9").boundingBox()).y - place) < 2);

    const more = [];
    for (let number = 0; number < 8; number++) more.push(await open(`${tab.page.url()}#F8`));
    for (const other of more) await other.sees("From the terminal.");
    await more[7].page.locator("#F8:target").waitFor();
    assert((await scrollY(more[7])) > 0);
    assert.deepEqual(await context.cookies(), []);
    assert.equal(await tab.page.evaluate(() => localStorage.length), 0);
    for (const other of more) await other.page.close();

    terminal("touch $T/hold; implement --no-fix --again --detach");
    await list.sees("Running");
    await server.stop();
    await list.sees("The server does not answer");
    await list.missesNow("Running");
    await list.look("outdated");
    const restarted = await serve(new URL(server.url).port);
    await list.sees("Open the link");
    await open(restarted.link);
    await list.sees("Running");
    signal("go");
    await list.sees("Failed");
    assert.equal(await tab.box("Your words on F9").inputValue(), "Half a thought");
  },

  async typed(tab) {
    terminal("implement --no-fix");
    const commit = terminal("git rev-parse HEAD");
    await openBranch(tab);
    await tab.page.locator("label:has(#is-standing)").click();
    await tab.type("Your words on F2", "Keep me.");
    await tab.press("Dismiss", "#F3");
    await tab.type("Your words on F3", "Not so.");
    await tab.page.locator("#F3").getByRole("button", { name: "Dismiss" }).dblclick({ delay: 400 });
    await tab.sees("1 finding dismissed");
    assert(await tab.page.locator("#problem").isHidden());
    await tab.page.reload();
    assert.equal(await tab.box("Your words on F2").inputValue(), "Keep me.");
    assert(!(await cards(tab)).includes("F3"));

    terminal("implement dismiss F2 --reason Elsewhere");
    await tab.sees("Keep me.", "#unsent");
    await tab.look("unsent");
    await tab.press("Discard");
    await tab.missesNow("Keep me.");
    await tab.press("Fix all that blocks");
    await tab.sees("Land the fixes", "#actions");
    assert.equal(terminal("git rev-parse HEAD"), commit);
  },

  async stops(tab) {
    terminal("implement --no-fix --max-calls 1");
    await openBranch(tab);
    await tab.press("Resume with up to 10 calls");
    await tab.sees("There is no such model", "#summary");
    await tab.look("failed-seat");
    terminal("implement config set --machine models.classes.middle stub/corrected");
    await tab.sees("The class middle is now stub/corrected");
    await tab.missesNow("Resume", "#actions");
    await tab.go("Start");
    assert(await tab.box("Ask afresh, even if this change").isChecked());
    await tab.press("An earlier run");
    await tab.press("Ask afresh");
    await tab.sees("Passed: ");

    terminal("echo five >> app.txt; git commit -qam Five");
    await tab.sees("Stale");
    await tab.look("stale");
    await tab.press("Review it as it is now");
    await tab.sees(`Passed: ${terminal("git rev-parse --short=8 HEAD")}`);

    terminal("touch $T/strict; implement --no-fix --again");
    await tab.sees("Overturned");
    await tab.look("overturned");
    await tab.press("Review it as it is now");
    await tab.sees("Fix all that blocks");

    terminal("rm $T/strict; implement --no-fix --again --max-calls 1");
    await openBranch(tab);
    tab.page.once("dialog", (dialog) => dialog.accept());
    await tab.press("Give it up");
    await tab.sees("Review it as it is now");

    terminal("git checkout -qb checked main; mkdir -p .abcd; echo \"review.checks = ['true']\" > .abcd/config.toml; git add .; git commit -qm Checks");
    terminal("git branch -f main; echo more >> app.txt; git commit -qam More");
    await tab.go("Start");
    await tab.page.getByLabel("Only review").uncheck();
    await tab.type("Base", "nowhere");
    await tab.press("Start the review");
    await tab.sees("nowhere", "#problem");
    await tab.box("Base").fill("");
    tab.page.once("dialog", (dialog) => dialog.accept());
    await tab.press("Start the review");
    await tab.sees("Passed: ");
  },

  async finding(tab) {
    await tab.sees("Use after free", "#branch-feature");
    await tab.sees("21 runs", "#branch-feature");
    await tab.sees("Passed", "#branch-renamed");
    await tab.sees("Not reviewed", "#branch-stacked");
    await tab.look("first-page");
    const listedAt = await tab.page.locator("#branch-feature time").innerText();
    await tab.press("F1");
    await tab.sees("The buffer is read after it is freed");
    await tab.sees("Use after free");
    assert.equal(await tab.page.locator("#summary time").innerText(), listedAt);
    assert(!listedAt.includes("UTC"));

    await tab.press("All runs of this branch");
    await tab.press("Older runs");
    await tab.missesNow("Older runs");
    await tab.sees("Failed", "#runs");
    assert.equal(await tab.page.locator("#runs li").count(), 1);
    await tab.go("Runs");
    await tab.type("Search", "which QUEUE");
    await tab.missesNow("Failed", "#runs");
    await tab.sees("Which queue?");
    await tab.look("search");
    await tab.box("Search").fill("");
    await tab.box("State").selectOption("passed");
    await tab.missesNow("Which queue?");
    await tab.sees("Passed", "#runs");
    await tab.box("Kind").selectOption("pipeline");
    await tab.sees("No run matches");
  },
};

run(jobs[process.argv[2]]);
