import assert from 'node:assert/strict';
import { test, type TestContext } from 'node:test';
import type { Bundle, ZObject } from 'zapier-platform-core';

import app from '../src/index.ts';
import { publishMessage } from '../src/publish.ts';
import { connection, hook, operator, run, until, type Envelope, type Queue } from './world.ts';

type Step = (input?: object) => Promise<Record<string, unknown>>;

const trigger: Record<string, unknown> = { ...app.triggers.new_message.operation };

/** The app's steps on a queue of their own, with a key that also covers the queues whose names begin with it. */
async function stepsOn(t: TestContext, queue: string) {
  const authData = await connection(`${queue}*`);
  const step = (perform: unknown): Step => (input) => run(perform, { authData, inputData: { queue, ...input } });
  const zapier = await hook(t);
  return {
    step,
    publish: step(app.creates.publish.operation.perform),
    acknowledge: step(app.creates.acknowledge.operation.perform),
    closeJob: step(app.creates.close_job.operation.perform),
    findJob: step(app.searches.job.operation.perform),
    findResult: step(app.searches.result.operation.perform),
    samples: step(trigger.performList),
    turnOn: () => run(trigger.performSubscribe, { authData, inputData: { queue, ack: 'later' }, targetUrl: zapier.url }),
    push: async (index: number): Promise<Envelope> => (await until(() => zapier.pushes[index], Boolean))!,
  };
}

async function reportsIn(queue: string): Promise<unknown[]> {
  await operator('PATCH', `/queues/${queue}`, {});
  const list = (): Promise<{ messages: Array<{ data: unknown }> }> => operator('GET', `/queues/${queue}/messages`);
  return (await until(list, ({ messages }) => messages.length > 0)).messages.map(({ data }) => data);
}

test("a message's options reach the trigger and its samples alike, as people type them", async (t) => {
  const steps = await stepsOn(t, 'options');
  const job = { thenQueue: 'options-ended', jobId: 7, jobTotal: '2' };
  await steps.publish({ group: ' acme ', priority: '10', expiresAt: '2099-01-01T01:00:00+01:00', ...job });
  const options = { group: 'acme', priority: 10, expiresAt: Date.UTC(2099, 0), job: { id: '7', total: 2 } };
  const samples = await steps.samples();
  assert.partialDeepStrictEqual(samples, [options]);

  await steps.turnOn();
  const { consumerId, leaseUrl } = samples[0] as Record<string, unknown>;
  assert.deepEqual([{ ...(await steps.push(0)), consumerId, leaseUrl }], samples);
});

test('options that are left empty are not sent, and bad ones store nothing', async (t) => {
  const { publish } = await stepsOn(t, 'empty');
  await publish({ group: '', priority: '', expiresAt: '', expireAfterSeconds: null, keepResult: 'false', jobId: ' ' });
  await assert.rejects(publish({ priority: 'high' }), /Priority must be a number/);
  await assert.rejects(publish({ priority: 101 }), /priority/);
  await assert.rejects(publish({ expiresAt: 'soon' }), /Expires At must be a date/);
  await assert.rejects(publish({ jobId: 'j' }), /both Job ID and Job Total/);
  await assert.rejects(publish({ jobId: 'j', jobTotal: 2 }), /then/);
  await assert.rejects(publish({ thenQueue: 'elsewhere' }), /outside this key's scope/);
  assert.equal((await operator<Queue>('GET', '/queues/empty')).published, 1);
});

test('one Zap waits for the result that another acknowledges with', async (t) => {
  const steps = await stepsOn(t, 'quotes');
  await steps.turnOn();
  const asked = steps.publish({ messageId: 'a', waitForResult: true, thenQueue: 'quotes-ended' });
  const { leaseUrl } = await steps.push(0);
  assert.deepEqual(await steps.findResult({ messageId: 'a' }), []);
  const found = steps.findResult({ messageId: ' a ', waitForResult: 'yes' });

  await assert.rejects(steps.acknowledge({ leaseUrl, json: '{' }), /Result as JSON is not valid JSON/);
  await steps.acknowledge({ leaseUrl, fields: { price: '12' } });
  const result = { state: 'done', data: { price: '12' } };
  assert.partialDeepStrictEqual(await asked, { id: 'a', result });
  assert.partialDeepStrictEqual(await found, [{ id: 'a', result }]);
  assert.partialDeepStrictEqual(await reportsIn('quotes-ended'), [{ type: 'message.finished', result }]);
  assert.deepEqual(await steps.findResult({ messageId: 'unknown' }), []);
});

test('a dead message fails the step that waits, and the next run with the same input publishes anew', async (t) => {
  const { publish } = await stepsOn(t, 'late');
  const input = { waitForResult: true, expireAfterSeconds: 0.01 };
  await assert.rejects(publish(input), /is dead/);
  await assert.rejects(publish(input), /is dead/);
  assert.equal((await operator<Queue>('GET', '/queues/late')).dead, 2);
});

test('a wait ends before Zapier would stop the step, and its rerun waits for the same message', async (t) => {
  const steps = await stepsOn(t, 'slow');
  await steps.turnOn();
  const began = Date.now() - 24_000;
  const publishLate = steps.step((z: ZObject, bundle: Bundle<{ queue: string }>) => {
    t.mock.method(Date, 'now', () => began, { times: 1 }); // which spares the test most of the wait
    return publishMessage(z, bundle);
  });
  await assert.rejects(publishLate({ waitForResult: true }), /has not ended yet/);
  const tookMs = Date.now() - began;
  assert.ok(tookMs >= 25_000 && tookMs < 30_000, `the step took ${tookMs} ms`);

  const rerun = steps.publish({ waitForResult: true });
  const { leaseUrl, messageId } = await steps.push(0);
  await steps.acknowledge({ leaseUrl, json: '[1]' });
  assert.partialDeepStrictEqual(await rerun, { id: messageId, result: { data: [1] } });
});

test('a job that is closed short is reported with what is missing', async (t) => {
  const steps = await stepsOn(t, 'pages');
  assert.deepEqual(await steps.findJob({ jobId: 'a/b' }), []);
  await assert.rejects(steps.closeJob({ jobId: 'a/b' }), /not found/);
  await steps.turnOn();
  await steps.publish({ jobId: 'a/b', jobTotal: 3, thenQueue: 'pages-finished' });
  await steps.acknowledge({ leaseUrl: (await steps.push(0)).leaseUrl });
  assert.partialDeepStrictEqual(await steps.findJob({ jobId: 'a/b' }), [{ state: 'open', published: 1, done: 1 }]);

  assert.partialDeepStrictEqual(await steps.closeJob({ jobId: ' a/b ' }), { state: 'finished', missing: 2 });
  assert.partialDeepStrictEqual(await reportsIn('pages-finished'), [{ job: 'a/b', total: 3, done: 1, missing: 2 }]);
});
