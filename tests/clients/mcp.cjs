// Calls tools of `implement mcp` through the official client, and prints what it saw as JSON.
// Usage: node mcp.cjs PROGRAM initialize|discover '[[TOOL, ARGUMENTS], ...]'. "$RUN" is the last run that was named.
// A third entry names a file under $T to wait for first. `wait_run` without a timeout is repeated until the run stops.
const { existsSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const PATIENCE = 300_000;

(async () => {
  const [command, style, calls] = process.argv.slice(2);
  const options = style === "discover" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : undefined;
  const client = new Client({ name: "test", version: "1" }, options);
  await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: process.env }));
  const seen = { tools: (await client.listTools()).tools.map((tool) => tool.name), results: [], progress: 0 };
  let run;
  for (const [name, given, file] of JSON.parse(calls)) {
    for (let waited = 0; file && !existsSync(`${process.env.T}/${file}`) && waited < PATIENCE; waited += 10) await sleep(10);
    const request = { name, arguments: { ...given, ...(given.run_id && { run_id: run }) } };
    const waitsForTheEnd = name === "wait_run" && given.timeout_seconds === undefined;
    let result;
    do {
      result = await client.callTool(request, { onprogress: () => seen.progress++, timeout: PATIENCE });
    } while (waitsForTheEnd && result.structuredContent?.running);
    seen.results.push(result.isError ? { error: result.content[0].text } : result.structuredContent);
    run = result.structuredContent?.run_id ?? run;
  }
  await client.close();
  console.log(JSON.stringify(seen));
})();
