import { defineSearch, type Bundle, type ZObject } from 'zapier-platform-core';

import { queueField } from './queues.ts';
import { call, queuePath } from './sluice.ts';

type Job = Record<string, unknown>;

export async function searchJob(z: ZObject, bundle: Bundle<{ queue: string; jobId: string }>): Promise<Job[]> {
  const { queue, jobId } = bundle.inputData;
  const job = await call<Job>(z, bundle, queuePath(z, queue, 'jobs', String(jobId).trim()), { absent: [404] });
  return job ? [job] : [];
}

export const findJob = defineSearch({
  key: 'job',
  noun: 'Job',
  display: { label: 'Find Job', description: 'Finds a job, with how many of its messages have ended.' },
  operation: {
    inputFields: [queueField, { key: 'jobId', label: 'Job ID', type: 'string', required: true }],
    perform: searchJob,
    sample: {
      id: 'crawl-7',
      queue: 'pages',
      then: 'pages-finished',
      state: 'open',
      total: 500,
      published: 500,
      done: 120,
      dead: 1,
      deleted: 0,
    },
  },
});
