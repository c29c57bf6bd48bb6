import { defineSearch, type Bundle, type PlainOutputField, type ZObject } from 'zapier-platform-core';

import { isYes, textOf } from './input.ts';
import { queueField } from './queues.ts';
import { call, queuePath, timeoutWithin } from './sluice.ts';

export type Result = { state: 'done' | 'dead' | 'deleted'; reason?: string };

type Message = { queue: string; id: string };

type Connection = Pick<Bundle, 'authData'>;

/** Counts from the start of the step, which Zapier stops after 30 s. */
const maxWaitMs = 25_000;

const waitLeft = (began: number): number => Math.max(0, began + maxWaitMs - Date.now());

export const resultFields: PlainOutputField[] = [
  { key: 'result__state', label: 'Result State', type: 'string' },
  { key: 'result__status', label: 'Result Status', type: 'integer' },
];

function resultPath(z: ZObject, { queue, id }: Message, waitMs: number): string {
  return `${queuePath(z, queue, 'messages', id, 'result')}?waitMs=${waitMs}`;
}

/** Waits for as long as the step may, and throws if the message has not ended by then. */
export async function awaitResult(z: ZObject, bundle: Connection, message: Message, began: number): Promise<Result> {
  const waitMs = waitLeft(began);
  const options = { timeoutMs: timeoutWithin(began, waitMs) };
  const result = (await call<{ result: Result | null }>(z, bundle, resultPath(z, message, waitMs), options))?.result;
  if (result) return result;
  const advice = 'For slow work, use Then in place of Wait for Result.';
  throw new z.errors.Error(`Message "${message.id}" has not ended yet, and may still run. ${advice}`);
}

export function whyNotDone(result: Result): string {
  if (result.state === 'deleted') return 'was deleted before it had ended.';
  return result.reason ? `is dead: ${result.reason}` : 'is dead.';
}

type Input = { queue: string; messageId: string; waitForResult?: boolean };

export async function searchResult(z: ZObject, bundle: Bundle<Input>): Promise<Array<Message & { result: Result }>> {
  const began = Date.now();
  const { queue, messageId, waitForResult } = bundle.inputData;
  const message = { queue, id: textOf(messageId) ?? '' };
  const waitMs = isYes(waitForResult) ? maxWaitMs : 0;
  const options = { timeoutMs: timeoutWithin(began, waitMs), absent: [404] };
  const result = (await call<{ result: Result | null }>(z, bundle, resultPath(z, message, waitMs), options))?.result;
  return result ? [{ ...message, result }] : [];
}

export const findResult = defineSearch({
  key: 'result',
  noun: 'Result',
  display: { label: 'Find Result', description: 'Finds the result of a message that has ended and kept it.' },
  operation: {
    inputFields: [
      queueField,
      { key: 'messageId', label: 'Message ID', type: 'string', required: true },
      { key: 'waitForResult', label: 'Wait for Result', type: 'boolean', helpText: 'Waits up to 25 seconds.' },
    ],
    perform: searchResult,
    outputFields: resultFields,
    sample: {
      id: 'order-42',
      queue: 'orders',
      result: { state: 'done', status: 200, contentType: 'application/json', data: { price: 12 } },
    },
  },
});
