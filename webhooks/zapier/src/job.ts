import { defineCreate, defineInputFields, defineSearch, type Bundle, type ZObject } from 'zapier-platform-core';

import { textOf } from './input.ts';
import { queueField } from './queues.ts';
import { call, queuePath } from './sluice.ts';

type Input = { queue: string; jobId: string };

type Job = Record<string, unknown>;

const inputFields = defineInputFields([queueField, { key: 'jobId', label: 'Job ID', type: 'string', required: true }]);

const sample = {
  id: 'crawl-7',
  queue: 'pages',
  then: 'pages-finished',
  state: 'open',
  total: 500,
  published: 480,
  done: 120,
  dead: 1,
  deleted: 0,
  missing: 0,
};

function jobPath(z: ZObject, { queue, jobId }: Input): string {
  return queuePath(z, queue, 'jobs', textOf(jobId) ?? '');
}

export async function searchJob(z: ZObject, bundle: Bundle<Input>): Promise<Job[]> {
  const job = await call<Job>(z, bundle, jobPath(z, bundle.inputData), { absent: [404] });
  return job ? [job] : [];
}

export async function close(z: ZObject, bundle: Bundle<Input>): Promise<Job> {
  return (await call<Job>(z, bundle, `${jobPath(z, bundle.inputData)}/close`, { method: 'POST' })) ?? {};
}

export const findJob = defineSearch({
  key: 'job',
  noun: 'Job',
  display: { label: 'Find Job', description: 'Finds a job, with how many of its messages have ended.' },
  operation: { inputFields, perform: searchJob, sample },
});

export const closeJob = defineCreate({
  key: 'close_job',
  noun: 'Job',
  display: { label: 'Close Job', description: 'Says that a job will get no more messages, so that it can finish.' },
  operation: { inputFields, perform: close, sample: { ...sample, missing: 20 } },
});
