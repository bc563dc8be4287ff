// Calls tools of `implement mcp` through the official client, and prints what it saw as JSON.
// Usage: node mcp.cjs PROGRAM initialize|discover '[[TOOL, ARGUMENTS], ...]'. "$RUN" is the last run that was named.
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

(async () => {
  const [command, style, calls] = process.argv.slice(2);
  const options = style === "discover" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : undefined;
  const client = new Client({ name: "test", version: "1" }, options);
  await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: process.env }));
  const seen = { tools: (await client.listTools()).tools.map((tool) => tool.name), results: [], progress: 0 };
  let run;
  for (const [name, given] of JSON.parse(calls)) {
    const result = await client.callTool({ name, arguments: { ...given, ...(given.run_id && { run_id: run }) } }, { onprogress: () => seen.progress++ });
    seen.results.push(result.isError ? { error: result.content[0].text } : result.structuredContent);
    run = result.structuredContent?.run_id ?? run;
  }
  await client.close();
  console.log(JSON.stringify(seen));
})();
