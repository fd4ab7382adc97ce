// The official TypeScript client on both reference servers, through one proxy that takes them from
// a client's JSON. Usage: node client.cjs PATH_OF_RESILIENCE

const assert = require("node:assert/strict");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function use(folder, mode) {
  const capabilities = { elicitation: { form: {} } };
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", async () => ({ action: "accept", content: { name: "Ada" } }));
  const args = ["proxy", "--journal", path.join(folder, "runs.db"), path.join(folder, "mcp.json")];
  await client.connect(new StdioClientTransport({ command: process.argv[2], args }));
  const call = async (name, args, options) => {
    const result = await client.callTool({ name, arguments: args }, options);
    assert(!result.isError, JSON.stringify(result));
    return result;
  };

  // From here on the client checks each result against its tool's `outputSchema`.
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  assert(names.includes("files_write_file") && names.includes("all_echo"), names.join());
  const file = path.join(folder, `${mode}.txt`);
  for (const content of ["one", "two", "one"]) {
    await call("files_write_file", { path: file, content });
    assert.deepEqual((await call("files_read_text_file", { path: file })).structuredContent, { content });
  }
  const token = "ghp_" + "a1B2c3D4e5F6".repeat(3);
  fs.writeFileSync(file, `GITHUB_TOKEN=${token}\n` + "A long line.\n".repeat(20_000));
  const long = JSON.stringify(await call("files_read_text_file", { path: file }));
  assert(long.length < 250_000 && long.includes("GITHUB_TOKEN=") && !long.includes(token));
  assert(!JSON.stringify(await call("all_get-env", {})).includes("hunter2hunter2"));
  assert((await call("all_get-tiny-image", {})).content.some((block) => block.type === "image"));
  assert.match(JSON.stringify(await call("all_trigger-elicitation-request", {})), /Ada/);
  const reports = [];
  const onprogress = (report) => reports.push(report.progress);
  await call("all_trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress });
  assert.deepEqual(reports.slice(0, 2), [1, 2]);

  const uri = "demo://resource/dynamic/text/1";
  assert.equal((await client.readResource({ uri })).contents[0].uri, uri);
  const prompt = await client.getPrompt({ name: "all_args-prompt", arguments: { city: "Oslo" } });
  assert.match(JSON.stringify(prompt), /Oslo/);
  const updated = new Promise((done) => client.setNotificationHandler("notifications/resources/updated", done));
  await (mode === "legacy" ? client.subscribeResource({ uri }) : client.listen({ resourceSubscriptions: [uri] }));
  await call("all_toggle-subscriber-updates", {});
  assert.equal((await updated).params.uri, uri);
  console.log("passed: TypeScript", client.getNegotiatedProtocolVersion());
  await client.close();
}

async function main() {
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "proxy-")));
  const mcpServers = {
    files: { command: "mcp-server-filesystem", args: [folder] },
    all: { command: "mcp-server-everything", env: { SHOP_PASSWORD: "hunter2hunter2" } },
  };
  fs.writeFileSync(path.join(folder, "mcp.json"), JSON.stringify({ mcpServers }));
  setTimeout(() => assert.fail("it took too long"), 120_000).unref();
  await Promise.all([use(folder, "legacy"), use(folder, "auto")]);
  fs.rmSync(folder, { recursive: true });
}

main();
