import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { after, type TestContext } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAppTester, type Bundle, type ZObject } from 'zapier-platform-core';

import app from '../src/index.ts';

export type Envelope = { messageId: string; leaseUrl: string; data: unknown };
export type Queue = { published: number; ready: number; unacked: number; dead: number; delivered: number; acked: number; waiting: { reason: string } | null };
export type Target = { name: string; state: string; rate: { limit: number; perMs: number } };

const token = 'token-for-tests-only-0123456789abcdef';

const tester = createAppTester(app);

/** Runs one of the app's functions as Zapier would. */
export async function run<T = Record<string, unknown>>(step: unknown, bundle: object): Promise<T> {
  return await tester(step as (z: ZObject, bundle: Bundle) => T, bundle);
}

/** Runs bin/gateway until the tests end, and gives its URL. */
async function startGateway(): Promise<string> {
  const dataDir = await mkdtemp(join(tmpdir(), 'sluice-zapier-'));
  // A scoped key's targets must be public, and the stand-in for Zapier is on loopback.
  const env = { API_PORT: '0', API_TOKEN: token, DATA_DIR: dataDir, ALLOW_NETS: '127.0.0.1/32' };
  const gateway = spawn(join(import.meta.dirname, '../../../bin/gateway'), { env, stdio: ['ignore', 'inherit', 'pipe'] });
  const exited = once(gateway, 'exit');
  after(async () => {
    gateway.kill();
    await exited;
    await rm(dataDir, { recursive: true });
  });
  const log: string[] = [];
  return await new Promise((resolve, reject) => {
    createInterface(gateway.stderr).on('line', (line) => {
      log.push(line);
      if (line.includes('"msg":"listening"')) resolve((JSON.parse(line) as { url: string }).url);
    });
    exited.then(() => reject(new Error(`the gateway exited:\n${log.join('\n')}`)), reject);
  });
}

export const baseUrl = await startGateway();

/** Calls the gateway as its operator, and gives the body. */
export async function operatorText(method: string, path: string, body?: object): Promise<string> {
  const response = await fetch(baseUrl + path, { method, headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
  const reply = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${reply}`);
  return reply;
}

export async function operator<T>(method: string, path: string, body?: object): Promise<T> {
  return JSON.parse(await operatorText(method, path, body)) as T;
}

/** A Zapier connection whose key is good for one queue. */
export async function connection(queue: string, can = ['publish', 'subscribe', 'read']): Promise<{ baseUrl: string; apiKey: string }> {
  const key = await operator<{ token: string }>('POST', '/keys', { name: queue, queues: [queue], can });
  return { baseUrl, apiKey: key.token };
}

export async function until<T>(look: () => T | Promise<T>, met: (seen: T) => boolean): Promise<T> {
  for (const deadline = Date.now() + 60_000; ; await sleep(20)) {
    const seen = await look();
    if (met(seen)) return seen;
    assert.ok(Date.now() < deadline, `gave up waiting; last saw ${JSON.stringify(seen)}`);
  }
}

/** Stands in for the URL that Zapier gives a Zap when it is turned on. */
export async function hook(t: TestContext, status = 200): Promise<{ url: string; pushes: Envelope[]; close(): void }> {
  const pushes: Envelope[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      pushes.push(JSON.parse(body || '{}') as Envelope);
      response.writeHead(status).end('{"status":"success"}');
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = (): void => server.close().closeAllConnections();
  t.after(close);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hooks/standard/1`, pushes, close };
}

/** How a proxy loses an answer: with a status of its own, by hanging up, or by never answering. */
export type Loss = number | 'hang up' | 'silence';

/** Stands in for a proxy that passes every request to the gateway, and loses the answers while `loss` is set. */
export async function lossyProxy(t: TestContext): Promise<{ url: string; loss?: Loss; lossesLeft: number }> {
  const proxy: { url: string; loss?: Loss; lossesLeft: number } = { url: '', lossesLeft: Infinity };
  const server = createServer((request, response) => {
    void text(request).then(async (body) => {
      const headers = { Authorization: request.headers.authorization ?? '' };
      const answer = await fetch(baseUrl + request.url, { method: request.method, headers, body });
      const answerText = await answer.text();
      const loss = proxy.lossesLeft-- > 0 ? proxy.loss : undefined;
      if (loss === undefined) response.writeHead(answer.status).end(answerText);
      else if (loss === 'hang up') response.destroy();
      else if (loss !== 'silence') response.writeHead(loss).end('The origin did not answer in time.');
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  proxy.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return proxy;
}
