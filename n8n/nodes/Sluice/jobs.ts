import type { IDataObject, INodeProperties } from 'n8n-workflow';

import type { Item } from './item';
import type { Message } from './publish';

export const jobProperties: INodeProperties[] = [
  {
    displayName: 'Job',
    name: 'job',
    type: 'options',
    noDataExpression: true,
    options: [
      { name: 'None', value: 'none' },
      { name: 'Treat the Input Items as One Job', value: 'items' },
      { name: 'Add to a Job by ID and Total', value: 'given', description: 'For a job that several runs fill' },
    ],
    default: 'none',
    description: 'A job is a counted set of messages. It is reported once, when all of them have ended.',
    displayOptions: { show: { operation: ['publish'] } },
  },
  {
    displayName: 'Then',
    name: 'then',
    type: 'string',
    required: true,
    default: '',
    description: "The queue that gets the job's report",
    displayOptions: { show: { operation: ['publish'], job: ['items', 'given'] } },
  },
  {
    displayName: 'Job ID',
    name: 'jobId',
    type: 'string',
    default: '',
    description: 'Leave empty for a new one in each run of this node',
    displayOptions: { show: { operation: ['publish'], job: ['items'] } },
  },
  {
    displayName: 'Job ID',
    name: 'jobId',
    type: 'string',
    required: true,
    default: '',
    displayOptions: { show: { operation: ['publish'], job: ['given'] } },
  },
  {
    displayName: 'Total',
    name: 'jobTotal',
    type: 'number',
    required: true,
    typeOptions: { minValue: 1, numberPrecision: 0 },
    default: 1,
    description: 'How many messages the whole job has',
    displayOptions: { show: { operation: ['publish'], job: ['given'] } },
  },
];

export type Membership = { id: string; total?: number };

/** A job that is made of this run's items alone. */
type Job = { queue: string; id: string; messages: Message[] };

/** Leaves out a total that {@link countJobs} is to work out. */
export function membershipOf(item: Item): Membership | undefined {
  switch (item.text('job')) {
    case 'items':
      return { id: item.chosen('jobId') ?? item.runId };
    case 'given':
      item.required('jobTotal');
      return { id: item.required('jobId'), total: item.integer('jobTotal') };
    default:
      return undefined;
  }
}

/** Fills in the totals that are left out. Items that differ in their queue or job ID make separate jobs. */
export function countJobs(all: Message[]): Job[] {
  const jobs = new Map<string, Job>();
  for (const message of all) {
    const { queue, fields } = message;
    if (!fields.job || fields.job.total !== undefined) continue;
    const name = JSON.stringify([queue, fields.job.id]);
    const job = jobs.get(name) ?? { queue, id: fields.job.id, messages: [] };
    job.messages.push(message);
    jobs.set(name, job);
  }
  for (const { id, messages } of jobs.values()) {
    // Items with one message ID are one message.
    const total = new Set(messages.map(({ fields, item }) => fields.id ?? item.index)).size;
    for (const { fields } of messages) fields.job = { id, total };
  }
  return [...jobs.values()];
}

/** Gives the jobs that lack a refused or skipped item, and whose reports would wait a day for it. */
export function shortJobs(jobs: Job[], receipts: Map<Item, IDataObject>): Job[] {
  const isStored = ({ item }: Message): boolean => receipts.get(item)?.skipped === false;
  // If none was stored, there is no such job, or it is another run's.
  return jobs.filter(({ messages }) => messages.some(isStored) && !messages.every(isStored));
}
