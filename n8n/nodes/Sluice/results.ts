import { NodeOperationError, sleep, type IDataObject, type IExecuteFunctions, type INodeProperties } from 'n8n-workflow';

import { backoffMs, type Client, type Result } from '../../client/client';
import { isTransient } from '../../client/errors';
import type { Item } from './item';
import type { Output } from './output';

export const resultProperties: INodeProperties[] = [
  {
    displayName: 'Wait for Result',
    name: 'waitForResult',
    type: 'boolean',
    default: false,
    description: 'Whether to wait until the message has ended, and output its result',
    displayOptions: { show: { operation: ['publish', 'getResult'] } },
  },
  {
    displayName: 'Max Wait (Seconds)',
    name: 'maxWait',
    type: 'number',
    typeOptions: { minValue: 0 },
    default: 60,
    description: 'For all items together. A message is not cancelled when the time runs out.',
    displayOptions: { show: { operation: ['publish', 'getResult'], waitForResult: [true] } },
  },
  {
    displayName: 'Result',
    name: 'resultFrom',
    type: 'options',
    options: [
      { name: 'All Input Items', value: 'items' },
      { name: 'Input Item', value: 'item', description: 'The first, if several come from one message' },
      { name: 'JSON', value: 'json' },
      { name: 'None', value: 'none' },
      { name: 'Text', value: 'text' },
    ],
    default: 'none',
    description: 'What the publisher gets, if the message keeps its result',
    displayOptions: { show: { operation: ['ack'] } },
  },
  {
    displayName: 'JSON',
    name: 'resultJson',
    type: 'json',
    default: '{}',
    displayOptions: { show: { operation: ['ack'], resultFrom: ['json'] } },
  },
  {
    displayName: 'Text',
    name: 'resultText',
    type: 'string',
    default: '',
    displayOptions: { show: { operation: ['ack'], resultFrom: ['text'] } },
  },
  {
    displayName: 'Content Type',
    name: 'contentType',
    type: 'string',
    default: 'text/plain; charset=utf-8',
    displayOptions: { show: { operation: ['ack'], resultFrom: ['text'] } },
  },
];

const maxCallsAtOnce = 10;
/** A longer wait is made of several calls, since a proxy may end one that is silent for 30 s. */
const longestCallMs = 25_000;

/** Fetches results for one run of the node. All its waits count from when this was made. */
export class Results {
  private readonly began = Date.now();

  private readonly abandoned = new AbortController();

  private readonly signal: AbortSignal;

  constructor(
    private readonly context: IExecuteFunctions,
    private readonly client: Client,
  ) {
    const cancelled = context.getExecutionCancelSignal();
    this.signal = AbortSignal.any([this.abandoned.signal, ...(cancelled ? [cancelled] : [])]);
  }

  async get(items: Item[], output: Output): Promise<void> {
    await this.recordEach(items, output, async (item) => {
      const [queue, id] = [item.required('queue'), item.required('messageId')];
      return { id, queue, result: await this.waitFor(queue, id, maxWaitOf(item) ?? 0) };
    });
  }

  /** Outputs the result beside the receipt of each item that waits for it. */
  async addToReceipts(receipts: Map<Item, IDataObject>, output: Output): Promise<void> {
    const waiting = [...receipts.keys()].filter((item) => item.flag('waitForResult'));
    await this.recordEach(waiting, output, async (item) => {
      const receipt = receipts.get(item) as IDataObject & { queue: string; id: string };
      const maxWaitMs = maxWaitOf(item) ?? 0;
      const result = await this.waitFor(receipt.queue, receipt.id, maxWaitMs);
      if (result?.state === 'done' || item.flag('options.neverError')) return { ...receipt, result };
      const message = `Message "${receipt.id}" in "${receipt.queue}" ${whyNotDone(result, maxWaitMs)}`;
      const description = 'To handle this in the workflow, turn on the option Never Error on Result.';
      throw new NodeOperationError(this.context.getNode(), message, { description });
    });
  }

  /** Sluice keeps a result, so an item that has to wait for its turn misses nothing. */
  private async recordEach(items: Item[], output: Output, work: (item: Item) => Promise<IDataObject>): Promise<void> {
    const remaining = items.values();
    const takeTurns = async (): Promise<void> => {
      for (const item of remaining) {
        if (this.signal.aborted) return;
        await output.record(item, () => work(item));
      }
    };
    await Promise.all(Array.from({ length: maxCallsAtOnce }, takeTurns)).finally(() => this.abandoned.abort());
  }

  /** Asks at least once, and keeps asking through an outage. */
  private async waitFor(queue: string, id: string, maxWaitMs: number): Promise<Result | null> {
    const leftMs = (): number => Math.max(0, this.began + maxWaitMs - Date.now());
    for (let failures = 0; ; ) {
      const waitMs = Math.min(leftMs(), longestCallMs);
      const answer = await this.client.result(queue, id, waitMs, this.signal).catch((error: Error) => error);
      const isOver = leftMs() === 0 || this.signal.aborted;
      if (answer instanceof Error) {
        if (isOver || !isTransient(answer)) throw answer;
        await sleep(backoffMs(failures++));
      } else if (answer !== null || isOver) {
        return answer;
      }
    }
  }
}

/** Undefined if the item does not wait for its result. */
export function maxWaitOf(item: Item): number | undefined {
  return item.flag('waitForResult') ? (item.milliseconds('maxWait') ?? 0) : undefined;
}

function whyNotDone(result: Result | null, maxWaitMs: number): string {
  if (result === null) return `had not ended after ${maxWaitMs / 1000} s. It stays in its queue, and may still run.`;
  if (result.state === 'deleted') return 'was deleted before it had ended';
  return result.reason ? `is dead: ${result.reason}` : 'is dead';
}
