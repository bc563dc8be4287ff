// Holds a file of recorded requests to GitHub's OpenAPI description and to its GraphQL schema.
const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const Ajv = require("ajv");

const installed = (name) => path.join(process.env.NODE_PATH, name);
const api = JSON.parse(fs.readFileSync(installed("@octokit/openapi/generated/api.github.com.json")));
const ajv = new Ajv({ strict: false, validateFormats: false });

/** The schema, refusing any field that it does not describe. */
function closed(schema) {
  if (schema.items) return { ...schema, items: closed(schema.items) };
  if (!schema.properties) return schema;
  const properties = Object.entries(schema.properties).map(([name, it]) => [name, closed(it)]);
  return { ...schema, properties: Object.fromEntries(properties), additionalProperties: false };
}

(async () => {
  const graphql = await import(pathToFileURL(installed("@octokit/graphql-schema/index.js")));
  const operations = new Set();
  const faultsOf = ({ method, path: whole, body }) => {
    const route = whole.split("?")[0];
    if (route === "/graphql") {
      operations.add(body.query);
      return graphql.validate(body.query).map(String);
    }
    const fits = (template) => new RegExp(`^${template.replace(/{[^}]+}/g, "[^/]+")}$`).test(route);
    const operation = Object.entries(api.paths).find(([template, it]) => fits(template) && it[method.toLowerCase()]);
    if (!operation) return [`${method} ${route} does not exist`];
    const { operationId, requestBody } = operation[1][method.toLowerCase()];
    operations.add(operationId);
    const schema = requestBody?.content["application/json"].schema;
    return !schema || ajv.validate(closed(schema), body) ? [] : [`${operationId}: ${ajv.errorsText()}`];
  };
  const faults = JSON.parse(fs.readFileSync(process.argv[2])).flatMap(faultsOf);
  const count = operations.size;
  const wrong = [
    { method: "POST", path: "/repos/a/b/statuses/c", body: { state: "failed" } },
    { method: "POST", path: "/graphql", body: { query: "query { viewer { nickname } }" } },
  ];
  console.log(JSON.stringify({ faults, operations: count, refusesWrongOnes: wrong.every((it) => faultsOf(it).length) }));
})();
