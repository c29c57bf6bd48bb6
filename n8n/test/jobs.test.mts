import assert from 'node:assert/strict';
import { test } from 'node:test';

import type { Item } from '../dist/nodes/Sluice/item.js';
import { countJobs, shortJobs } from '../dist/nodes/Sluice/jobs.js';
import type { Message } from '../dist/nodes/Sluice/publish.js';

function messagesOf(...all: Array<[queue: string, fields: Message['fields']]>): Message[] {
  return all.map(([queue, fields], index) => ({ item: { index } as Item, queue, path: '', fields, data: '0' }));
}

test('a job is counted for each queue and ID, and a total that was given stays', () => {
  const messages = messagesOf(
    ['a', { job: { id: 'j' } }],
    ['b', { job: { id: 'j' } }],
    ['a', { job: { id: 'k' } }],
    ['a', { job: { id: 'j' } }],
    ['a', { job: { id: 'given', total: 9 } }],
    ['a', {}],
  );
  assert.equal(countJobs(messages).length, 3);
  assert.deepEqual(messages.map(({ fields }) => fields.job?.total), [2, 1, 1, 2, 9, undefined]);
});

test('only a job that got some of its messages, but not all, is short', () => {
  const ids = ['whole', 'short', 'short', 'taken', 'refused'];
  const messages = messagesOf(...ids.map((id): [string, Message['fields']] => ['a', { job: { id } }]));
  const receipts = new Map([false, false, true, true].map((skipped, index) => [messages[index]!.item, { skipped }]));
  assert.deepEqual(shortJobs(countJobs(messages), receipts).map(({ id }) => id), ['short']);
});
