import { createHash } from 'node:crypto';
import { defineTrigger, type Bundle, type ZObject } from 'zapier-platform-core';

import { queueField } from './queues.ts';
import { call, queuePath } from './sluice.ts';

type Input = { queue: string; ack?: string; concurrency?: number; perMinute?: number };

type Subscription = { id: string; queue: string };

type Stored = Record<string, unknown> & { id: string; queue: string; data: unknown; key: string | null };

/** A push has these only if its message does. */
const optionalFields = [
  'messageIds', 'encoding', 'request', 'group', 'priority', 'expiresAt', 'keepResult', 'then', 'job',
];

/** Stands where a sample would have a lease, since listing takes none. */
export const sampleLeaseUrl = 'https://sluice.example.com/leases/sample';

/** Zapier allows a private app 100 calls a minute, and a message may cost a trigger and two actions. */
const defaultPerMinute = 30;
/** Zapier takes 30 hooks a second. Past this, the rate is spread over the minute's seconds. */
const maxBurst = 30;

function rateOf(perMinute: number): { limit: number; perMs: number } {
  const limit = Math.min(perMinute, maxBurst);
  return { limit, perMs: Math.ceil((60_000 * limit) / perMinute) };
}

/**
 * A target is named after its hook URL, which is new each time the Zap is turned on. So an
 * unsubscribe that comes late cannot remove the new target, and one that never comes is made up for here.
 */
export async function subscribe(z: ZObject, bundle: Bundle<Input>): Promise<Subscription> {
  const { queue, ack, concurrency, perMinute } = bundle.inputData;
  const messagesPerMinute = Number(perMinute ?? defaultPerMinute);
  if (!Number.isInteger(messagesPerMinute) || messagesPerMinute < 1 || messagesPerMinute > maxBurst * 60) {
    throw new z.errors.Error(`Messages per Minute must be a whole number from 1 to ${maxBurst * 60}.`);
  }
  const zap = bundle.meta?.zap?.id;
  const prefix = zap === undefined ? 'zap-' : `zap-${zap}-`;
  const id = prefix + createHash('sha256').update(bundle.targetUrl ?? '').digest('hex').slice(0, 12);
  const target = { url: bundle.targetUrl, ack: ack ?? 'success', concurrency: Number(concurrency ?? 1), rate: rateOf(messagesPerMinute) };
  await call(z, bundle, queuePath(z, queue, 'targets', id), { method: 'PUT', body: JSON.stringify(target) });

  const listed = await call<{ targets: Array<{ name: string; state: string }> }>(z, bundle, queuePath(z, queue, 'targets'));
  for (const { name, state } of listed?.targets ?? []) {
    const superseded = zap !== undefined && name.startsWith(prefix);
    if (name !== id && (superseded || (name.startsWith('zap-') && state === 'gone'))) {
      await call(z, bundle, queuePath(z, queue, 'targets', name), { method: 'DELETE', absent: [403, 404] });
    }
  }
  return { id, queue };
}

/** Zapier does not say whether the Zap was paused or deleted, so the queue and its messages stay. */
export async function unsubscribe(z: ZObject, bundle: Bundle<Input>): Promise<object> {
  const { id, queue } = bundle.subscribeData as Subscription;
  await call(z, bundle, queuePath(z, queue, 'targets', id), { method: 'DELETE', absent: [404] });
  return {};
}

export function receive(_: ZObject, bundle: Bundle<Input>): Array<Record<string, unknown>> {
  return [bundle.cleanedRequest as Record<string, unknown>];
}

/** Gives waiting or finished messages in the shape of a push. */
export async function listSamples(z: ZObject, bundle: Bundle<Input>): Promise<Array<Record<string, unknown>>> {
  const path = `${queuePath(z, bundle.inputData.queue, 'messages')}?limit=3`;
  const page = await call<{ messages: Stored[] }>(z, bundle, path, { absent: [404] });
  return (page?.messages ?? []).map(sampleOf);
}

function sampleOf({ id, queue, data, key, ...others }: Stored): Record<string, unknown> {
  return {
    queue,
    messageId: id,
    consumerId: 'zap',
    data,
    ...Object.fromEntries(Object.entries(others).filter(([name]) => optionalFields.includes(name))),
    deliveryCount: 1,
    redelivered: false,
    key,
    leaseUrl: sampleLeaseUrl,
  };
}

export const newMessage = defineTrigger({
  key: 'new_message',
  noun: 'Message',
  display: { label: 'New Message', description: 'Triggers when a message is ready in a queue.' },
  operation: {
    type: 'hook',
    inputFields: [
      queueField,
      {
        key: 'ack',
        label: 'A Message Is Done',
        type: 'string',
        choices: { success: 'When Zapier accepts it', later: 'At an Acknowledge Message step' },
        default: 'success',
        helpText: 'With an Acknowledge Message step last in the Zap, a run that does not get there is retried after 15 minutes.',
      },
      {
        key: 'concurrency',
        label: 'Messages at Once',
        type: 'integer',
        default: '1',
        helpText: 'How many messages may be delivered and not yet done.',
      },
      {
        key: 'perMinute',
        label: 'Messages per Minute',
        type: 'integer',
        default: String(defaultPerMinute),
        helpText: 'The default suits every Zapier plan. The rest wait in Sluice.',
      },
    ],
    performSubscribe: subscribe,
    performUnsubscribe: unsubscribe,
    performList: listSamples,
    perform: receive,
    outputFields: [
      { key: 'group', label: 'Group', type: 'string' },
      { key: 'priority', label: 'Priority', type: 'integer' },
      { key: 'job__id', label: 'Job ID', type: 'string' },
      { key: 'job__total', label: 'Job Total', type: 'integer' },
    ],
    sample: sampleOf({ id: 'order-42', queue: 'orders', data: { total: 12 }, key: null }),
  },
});
