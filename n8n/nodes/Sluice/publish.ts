import type { IDataObject } from 'n8n-workflow';

import { stringifyWith, type Client, type Refusal } from '../../client/client';
import { explain, SluiceError } from '../../client/errors';
import type { Item } from './item';
import { countJobs, membershipOf, shortJobs, type Membership } from './jobs';
import type { Output } from './output';
import { maxWaitOf } from './results';

/** An item's message before its job has been counted. `data` is JSON text. */
export type Message = {
  item: Item;
  queue: string;
  path: string;
  fields: IDataObject & { id?: string; then?: string; job?: Membership };
  data: string;
};

/** A message as JSON text, with the index of its item and the path of its queue's batch route. */
export type Draft = { index: number; path: string; json: string };

type Batch = { path: string; drafts: Draft[]; bytes: number };

// Sluice takes 1,000 messages and 16 MiB in a batch.
const maxBatchMessages = 1000;
const maxBatchBytes = 8 << 20;

/** Publishes a message for each item, and gives the receipts of those that Sluice took. */
export async function publish(client: Client, items: Item[], output: Output): Promise<Map<Item, IDataObject>> {
  const messages = new Map<number, Message>();
  for (const item of items) {
    try {
      messages.set(item.index, messageOf(client, item));
    } catch (error) {
      output.fail(item, error as Error);
    }
  }
  const jobs = countJobs([...messages.values()]);

  const receipts = new Map<Item, IDataObject>();
  for (const batch of batchesOf([...messages.values()].map(draftOf))) {
    const answers = await send(client, batch);
    for (const [position, answer] of answers.entries()) {
      const { item, fields } = messages.get(batch.drafts[position]!.index)!;
      if (answer instanceof Error) {
        output.fail(item, answer);
        continue;
      }
      const receipt = fields.job ? { ...answer, job: fields.job } : answer;
      receipts.set(item, receipt);
      output.set(item, receipt);
    }
  }
  if (output.mayPassOnRetry) return receipts;

  for (const { queue, id } of shortJobs(jobs, receipts)) {
    // The messages are stored, so failing here would invite a second publish.
    await client.closeJob(queue, id).catch((error) => output.warn(`Job "${id}" stays open for a day. ${explain(error)}`));
  }
  return receipts;
}

function messageOf(client: Client, item: Item): Message {
  const job = membershipOf(item);
  const fields = {
    id: item.chosen('options.messageId'),
    key: item.text('options.key').trim() || undefined,
    delayMs: item.milliseconds('options.delay'),
    upsert: item.flag('options.upsert'),
    onConflict: item.chosen('options.onConflict'),
    idempotencyKey: item.retryKey,
    group: item.text('options.group').trim() || undefined,
    priority: item.integer('options.priority'),
    expiresAt: item.instant('options.expiresAt'),
    expireAfterMs: item.milliseconds('options.expireAfter'),
    keepResult: item.flag('options.keepResult') || maxWaitOf(item) !== undefined || undefined,
    then: job ? item.required('then') : item.chosen('options.then'),
    job,
  };
  const queue = item.text('queue').trim();
  return { item, queue, path: client.queuePath(queue, 'batch'), fields, data: item.data() };
}

function draftOf({ item, path, fields, data }: Message): Draft {
  return { index: item.index, path, json: stringifyWith(fields, 'data', data) };
}

/** Makes as few batches as the limits allow, and keeps the order within each queue. */
export function batchesOf(drafts: Draft[]): Batch[] {
  const batches: Batch[] = [];
  const filling = new Map<string, Batch>();
  for (const draft of drafts) {
    const bytes = Buffer.byteLength(draft.json);
    let batch = filling.get(draft.path);
    if (!batch || batch.drafts.length === maxBatchMessages || batch.bytes + bytes > maxBatchBytes) {
      batch = { path: draft.path, drafts: [], bytes: 0 };
      batches.push(batch);
      filling.set(draft.path, batch);
    }
    batch.drafts.push(draft);
    batch.bytes += bytes;
  }
  return batches;
}

/** Gives a receipt or an error for each draft. */
async function send(client: Client, { path, drafts }: Batch): Promise<Array<IDataObject | Error>> {
  const body = `{"messages":[${drafts.map(({ json }) => json).join(',')}]}`;
  try {
    const { results } = await client.call<{ results: Array<Refusal & { status: number }> }>('POST', path, body);
    return results.map(({ status, error, ...receipt }) =>
      error ? SluiceError.refusal(client.node, status, error.message ?? '') : receipt,
    );
  } catch (error) {
    return drafts.map(() => error as Error);
  }
}
