// Calls the guide's handlers as their platforms would. It takes their folder, and prints its URL.
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

interface WorkerModule {
  default: { fetch(request: Request, env: NodeJS.ProcessEnv): Promise<Response> };
}

interface LambdaModule {
  handler(event: { headers: object; isBase64Encoded: boolean; body: string }): Promise<{ statusCode: number }>;
}

const folder = process.argv[2];
const worker = (await import(`${folder}/worker.mjs`)) as WorkerModule;
const lambda = (await import(`${folder}/lambda.mjs`)) as LambdaModule;

async function invoke(request: IncomingMessage): Promise<number> {
  const body = await buffer(request);
  const headers = request.headers as Record<string, string>;
  if (request.url === "/worker") {
    const forwarded = new Request("http://function/", { method: request.method, headers, body });
    return (await worker.default.fetch(forwarded, process.env)).status;
  }
  const isBase64Encoded = request.url === "/lambda-base64";
  const event = { headers, isBase64Encoded, body: body.toString(isBase64Encoded ? "base64" : "utf8") };
  return (await lambda.handler(event)).statusCode;
}

const server = createServer((request, response) => {
  void invoke(request).then((status) => response.writeHead(status).end());
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
