import { defineCreate, type Bundle, type ZObject } from 'zapier-platform-core';

import { withIdempotencyKey } from './idempotency.ts';
import { instantOf, isYes, jsonOf, millisecondsOf, numberOf, textOf } from './input.ts';
import { queueField } from './queues.ts';
import { awaitResult, resultFields, whyNotDone, type Result } from './result.ts';
import { call, queuePath, timeoutWithin } from './sluice.ts';

type Input = {
  queue: string;
  fields?: Record<string, unknown>;
  json?: string;
  messageId?: string;
  key?: string;
  delaySeconds?: number;
  ifExists?: string;
  group?: string;
  priority?: number;
  expiresAt?: string;
  expireAfterSeconds?: number;
  keepResult?: boolean;
  waitForResult?: boolean;
  thenQueue?: string;
  jobId?: string;
  jobTotal?: number;
};

type Receipt = Record<string, unknown> & { id: string; result?: Result };

/** Fields that are left empty are undefined, and so are not sent. */
function optionsOf(z: ZObject, input: Input): object {
  const job = { id: textOf(input.jobId), total: numberOf(z, 'Job Total', input.jobTotal) };
  if ((job.id === undefined) !== (job.total === undefined)) {
    throw new z.errors.Error('Fill in both Job ID and Job Total, or neither.');
  }
  return {
    group: textOf(input.group),
    priority: numberOf(z, 'Priority', input.priority),
    expiresAt: instantOf(z, 'Expires At', input.expiresAt),
    expireAfterMs: millisecondsOf(z, 'Expire After Seconds', input.expireAfterSeconds),
    keepResult: isYes(input.keepResult) || isYes(input.waitForResult) || undefined,
    then: textOf(input.thenQueue),
    job: job.id === undefined ? undefined : job,
  };
}

export async function publishMessage(z: ZObject, bundle: Bundle<Input>): Promise<Receipt> {
  const began = Date.now();
  const { queue, messageId, key, delaySeconds, ifExists, waitForResult } = bundle.inputData;
  const fields = {
    id: textOf(messageId),
    key: textOf(key),
    delayMs: millisecondsOf(z, 'Delay in Seconds', delaySeconds),
    upsert: ifExists === 'replace',
    onConflict: ifExists === 'skip' ? 'skip' : 'error',
    ...optionsOf(z, bundle.inputData),
  };
  const [path, data] = [queuePath(z, queue, 'messages'), jsonOf(z, 'Data', bundle.inputData) ?? '{}'];
  const request = [bundle.authData.baseUrl, bundle.meta?.zap?.id, bundle.meta?.isLoadingSample, path, fields, data];

  // The wait is inside, so that a rerun waits for the same message.
  const answer = await withIdempotencyKey(z, request, async (idempotencyKey): Promise<Receipt> => {
    const body = `${JSON.stringify({ ...fields, idempotencyKey }).slice(0, -1)},"data":${data}}`;
    const timeoutMs = timeoutWithin(began);
    const receipt = (await call<Receipt>(z, bundle, path, { method: 'POST', body, timeoutMs }))!;
    if (!isYes(waitForResult)) return receipt;
    return { ...receipt, result: await awaitResult(z, bundle, { queue, id: receipt.id }, began) };
  });
  // This is outside, so that the next run with the same input publishes anew.
  if (answer.result && answer.result.state !== 'done') {
    throw new z.errors.Error(`Message "${answer.id}" ${whyNotDone(answer.result)}`);
  }
  return answer;
}

export const publish = defineCreate({
  key: 'publish',
  noun: 'Message',
  display: { label: 'Publish Message', description: 'Adds a message to a queue.' },
  operation: {
    inputFields: [
      queueField,
      { key: 'fields', label: 'Data', dict: true },
      { key: 'json', label: 'Data as JSON', type: 'text', helpText: 'For nested data, in place of Data.' },
      { key: 'messageId', label: 'Message ID', type: 'string', helpText: 'Generated if empty. A queue holds one message per ID.' },
      {
        key: 'ifExists',
        label: 'If the ID Is Taken',
        type: 'string',
        choices: { error: 'Fail this step', skip: 'Keep the stored message', replace: 'Replace the stored message' },
        default: 'error',
      },
      { key: 'key', label: 'Key', type: 'string', helpText: 'Messages with the same key run one at a time, in order.' },
      { key: 'delaySeconds', label: 'Delay in Seconds', type: 'number' },
      { key: 'group', label: 'Group', type: 'string', helpText: "Whose message it is, such as a tenant's." },
      { key: 'priority', label: 'Priority', type: 'integer', helpText: 'From -100 to 100. The highest goes first.' },
      {
        key: 'expireAfterSeconds',
        label: 'Expire After Seconds',
        type: 'number',
        helpText: 'The message goes dead if it is still waiting this long after it fell due.',
      },
      { key: 'expiresAt', label: 'Expires At', type: 'datetime', helpText: 'In place of Expire After Seconds.' },
      {
        key: 'waitForResult',
        label: 'Wait for Result',
        type: 'boolean',
        helpText: 'Waits up to 25 seconds. The step fails if the message is dead, or has not ended by then.',
      },
      { key: 'keepResult', label: 'Keep Result', type: 'boolean', helpText: 'For a later Find Result step.' },
      {
        key: 'thenQueue',
        label: 'Then',
        type: 'string',
        helpText: 'A queue that gets a report when the message has ended, or when its whole job has.',
      },
      {
        key: 'jobId',
        label: 'Job ID',
        type: 'string',
        helpText: 'The same for all messages of one job, and new for each job. It needs Job Total and Then.',
      },
      { key: 'jobTotal', label: 'Job Total', type: 'integer', helpText: 'How many messages the whole job has.' },
    ],
    outputFields: resultFields,
    perform: publishMessage,
    sample: {
      id: 'order-42',
      queue: 'orders',
      state: 'ready',
      availableAt: 1767225600000,
      createdAt: 1767225600000,
      upserted: false,
      skipped: false,
      deliveryCount: 0,
    },
  },
});
