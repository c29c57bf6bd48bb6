import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';

import app from '../src/index.ts';
import { baseUrl, connection, hook, operator, operatorText, run, until, type Queue, type Target } from './world.ts';

const trigger: Record<string, unknown> = { ...app.triggers.new_message.operation };
const dropdown: Record<string, unknown> = { ...app.triggers.queue.operation };
const publish = app.creates.publish.operation.perform;
const acknowledge = app.creates.acknowledge.operation.perform;

const stats = (queue: string): Promise<Queue> => operator('GET', `/queues/${queue}`);
const targets = async (queue: string): Promise<Target[]> => (await operator<{ targets: Target[] }>('GET', `/queues/${queue}/targets`)).targets;
const fill = (queue: string, ...ids: string[]): Promise<unknown> =>
  operator('POST', `/queues/${queue}/batch`, { messages: ids.map((id) => ({ id, data: { id } })) });

/** A Zap on a queue of its own, with a scoped key. */
async function zapOn(queue: string, input: object = {}, id: string | null = '7') {
  const bundle = { authData: await connection(queue), inputData: { queue, ...input }, meta: id === null ? {} : { zap: { id } } };
  return {
    bundle,
    turnOn: (targetUrl: string) => run(trigger.performSubscribe, { ...bundle, targetUrl }),
    turnOff: (subscribeData: object) => run(trigger.performUnsubscribe, { ...bundle, subscribeData }),
  };
}

test("the compiled app passes the platform's schema", async () => {
  const schema = createRequire(import.meta.url)('zapier-platform-core/src/tools/schema') as {
    compileApp(app: unknown): unknown;
    validateApp(app: unknown): unknown[];
  };
  const compiled = ((await import(import.meta.resolve('sluice-zapier'))) as { default: typeof app }).default;
  assert.deepEqual(schema.validateApp(schema.compileApp(compiled)), []);
  assert.notDeepEqual(schema.validateApp(schema.compileApp({ ...compiled, version: 'one' })), []);
});

test('the key test takes a key as people paste it, and names what is wrong with others', async (t) => {
  const { apiKey } = await connection('auth');
  const check = (authData: object): Promise<unknown> => run(app.authentication!.test, { authData });
  await check({ baseUrl: ` ${baseUrl}/ `, apiKey: `${apiKey}\r\n` });
  await assert.rejects(check({ baseUrl, apiKey: 'wrong' }), /invalid Bearer token/);
  await assert.rejects(check({ baseUrl: 'sluice.example.com', apiKey }), /whole URL/);
  await assert.rejects(check({ baseUrl: (await hook(t, 404)).url, apiKey }), /not as Sluice does/);
});

test("the dropdown offers only the key's queues", async () => {
  await Promise.all([fill('mine', 'a'), fill('theirs', 'a')]);
  assert.deepEqual(await run(dropdown.perform, { authData: await connection('mine') }), [{ id: 'mine' }]);
});

test('the dropdown goes on past the first page of queues', async () => {
  const names = Array.from({ length: 1001 }, (_, n) => `many-${String(n).padStart(4, '0')}`);
  for (let at = 0; at < names.length; at += 100) await Promise.all(names.slice(at, at + 100).map((name) => fill(name, 'a')));
  assert.deepEqual(await run(dropdown.perform, { authData: await connection('many-*') }), names.map((id) => ({ id })));
});

test('samples consume nothing, and have the fields of a real push', async (t) => {
  const [zap, zapier] = [await zapOn('samples'), await hook(t)];
  assert.deepEqual(await run(trigger.performList, zap.bundle), []);
  await fill('samples', 'a');
  const [sample] = await run<Array<Record<string, unknown>>>(trigger.performList, zap.bundle);
  assert.deepEqual(await run(acknowledge, { ...zap.bundle, inputData: { leaseUrl: sample?.leaseUrl } }), { settled: false });
  assert.partialDeepStrictEqual(await stats('samples'), { ready: 1, delivered: 0 });

  await zap.turnOn(zapier.url);
  await until(() => stats('samples'), ({ acked }) => acked === 1);
  const [item] = await run<object[]>(trigger.perform, { ...zap.bundle, cleanedRequest: zapier.pushes[0] });
  assert.deepEqual({ ...item, consumerId: sample?.consumerId, leaseUrl: sample?.leaseUrl }, sample);
  assert.deepEqual(Object.keys(trigger.sample as object), Object.keys(item!));
  assert.deepEqual(await run(trigger.performList, zap.bundle), [sample], 'a finished message still serves as a sample');
});

test("a sample from a source has its request, so that the Zap's steps can be mapped to it", async () => {
  const { url } = await operator<{ url: string }>('PUT', '/sources/sms', { routes: [{ queue: 'sms' }] });
  await fetch(`${url}?text=hello`);
  const [sample] = await run<object[]>(trigger.performList, (await zapOn('sms')).bundle);
  assert.partialDeepStrictEqual(sample, { request: { method: 'GET', query: { text: 'hello' } } });
});

test('a Zap turned off and on leaves one target and gets the backlog', async (t) => {
  const [zap, before, after] = [await zapOn('toggle'), await hook(t), await hook(t)];
  await zap.turnOff(await zap.turnOn(before.url));
  assert.deepEqual(await targets('toggle'), []);
  await fill('toggle', 'a', 'b', 'c');

  await zap.turnOn(after.url);
  await until(() => stats('toggle'), ({ acked }) => acked === 3);
  assert.deepEqual(after.pushes.map(({ messageId }) => messageId), ['a', 'b', 'c']);
  assert.equal(before.pushes.length, 0);
  assert.equal((await targets('toggle')).length, 1);
});

test('an unsubscribe that comes late or never leaves the new target, and no other of that Zap', async (t) => {
  const [zap, other] = [await zapOn('late'), await zapOn('late', {}, '71')];
  const others = await other.turnOn((await hook(t)).url);
  const old = await zap.turnOn((await hook(t)).url);
  const current = await zap.turnOn((await hook(t)).url);
  const names = async (): Promise<Set<unknown>> => new Set((await targets('late')).map(({ name }) => name));
  assert.deepEqual(await names(), new Set([others.id, current.id]));
  await zap.turnOff(old);
  assert.deepEqual(await names(), new Set([others.id, current.id]));
});

test("without the Zap's id, a hook that answered 410 is cleared away and its message is kept", async (t) => {
  const [zap, live] = [await zapOn('gone', {}, null), await hook(t)];
  await zap.turnOn((await hook(t, 410)).url);
  await fill('gone', 'a');
  await until(() => targets('gone'), ([target]) => target?.state === 'gone');
  await zap.turnOn(live.url);
  await until(() => live.pushes.length, (count) => count === 1);
  assert.equal((await targets('gone')).length, 1);
});

test('under a later ack, the next message waits for the Acknowledge step', async (t) => {
  const [zap, zapier, stranger] = [await zapOn('later', { ack: 'later' }), await hook(t), await hook(t)];
  await zap.turnOn(zapier.url);
  await fill('later', 'a', 'b');
  await until(() => zapier.pushes.length, (count) => count === 1);
  assert.partialDeepStrictEqual(await stats('later'), { ready: 1, unacked: 1, acked: 0 });

  const leaseUrl = zapier.pushes[0]!.leaseUrl.replace(baseUrl, stranger.url);
  const step = { ...zap.bundle, inputData: { leaseUrl } };
  assert.deepEqual(await run(acknowledge, step), { settled: true });
  assert.deepEqual(await run(acknowledge, step), { settled: false });
  await until(() => zapier.pushes.length, (count) => count === 2);
  assert.equal(stranger.pushes.length, 0, "the lease URL's own origin is never called");
  await assert.rejects(run(acknowledge, { ...zap.bundle, inputData: { leaseUrl: 'order-42' } }), /not a lease URL/);
});

test("the rate is the target's own, so a scoped key can set it", async (t) => {
  const rateFor = async (queue: string, input: object): Promise<object | undefined> => {
    await (await zapOn(queue, input)).turnOn((await hook(t)).url);
    return (await targets(queue))[0]?.rate;
  };
  assert.deepEqual(await rateFor('default-rate', {}), { limit: 30, perMs: 60_000 });
  assert.deepEqual(await rateFor('fast', { perMinute: 600 }), { limit: 30, perMs: 3000 });
  await assert.rejects(rateFor('too-fast', { perMinute: 1801 }), /from 1 to 1800/);

  await rateFor('slow', { perMinute: 2 });
  await fill('slow', 'a', 'b', 'c', 'd', 'e');
  const held = await until(() => stats('slow'), ({ acked, waiting }) => acked >= 2 && /rate/.test(waiting?.reason ?? ''));
  assert.partialDeepStrictEqual(held, { ready: 3, delivered: 2 });
});

test('Publish stores what was written, and follows the choice for a taken id', async () => {
  const { bundle } = await zapOn('out');
  const send = (input: object): Promise<Record<string, unknown>> => run(publish, { ...bundle, inputData: { queue: 'out', ...input } });
  const stored = (id: unknown): Promise<string> => operatorText('GET', `/queues/out/messages/${String(id)}`);

  const first = await send({ fields: { text: '{{bundle.authData.apiKey}}' }, key: 'chat', delaySeconds: 3600 });
  assert.partialDeepStrictEqual(JSON.parse(await stored(first.id)), { data: { text: '{{bundle.authData.apiKey}}' }, key: 'chat', state: 'delayed' });

  await send({ messageId: 42, json: '{"n":9007199254740993}' });
  await assert.rejects(send({ messageId: '42' }), /already exists/);
  assert.equal((await send({ messageId: '42', json: '1', ifExists: 'skip' })).skipped, true);
  assert.match(await stored(42), /"data":\{"n":9007199254740993\}/);
  assert.equal((await send({ messageId: '42', json: '2', ifExists: 'replace' })).upserted, true);

  await assert.rejects(send({ json: '1,"id":"x"' }), /not valid JSON/);
  await assert.rejects(send({ json: '1', fields: { a: 'b' } }), /not both/);
  await assert.rejects(send({ queue: 'elsewhere' }), /outside this key's scope/);
  await assert.rejects(send({ queue: '..' }), /cannot be empty/);
});

test('a step that meets an outage asks Zapier to run it again', async (t) => {
  const [proxy, stopped] = [await hook(t, 503), await hook(t)];
  stopped.close();
  for (const { url } of [proxy, stopped]) {
    const step = { authData: { baseUrl: url, apiKey: 'any' }, inputData: { queue: 'q' } };
    await assert.rejects(run(publish, step), { name: 'ThrottledError', message: /Sluice is unreachable/ });
  }
});
