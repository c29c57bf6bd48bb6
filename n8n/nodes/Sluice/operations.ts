import type { IDataObject, IExecuteFunctions } from 'n8n-workflow';

import { stringifyWith, type Client, type Settlement } from '../../client/client';
import type { Item } from './item';

type Verb = 'ack' | 'fail' | 'requeue' | 'extend';
export type Operation = Verb | 'get' | 'delete' | 'getJob' | 'closeJob';

const outageMs = 15 * 60_000;

/** The operations on one message or job, for one run of the node. */
export class Operations {
  /** Items split from one message share its lease, which is settled once. */
  private readonly settles = new Map<string, Promise<boolean>>();

  private readonly giveUpAt: number;

  constructor(
    private readonly context: IExecuteFunctions,
    private readonly client: Client,
  ) {
    // Someone who is watching the editor would rather see the error.
    this.giveUpAt = Date.now() + (context.getMode() === 'manual' ? 0 : outageMs);
  }

  async run(operation: Operation, item: Item): Promise<IDataObject> {
    if (operation === 'get' || operation === 'delete') return await this.onMessage(operation, item);
    if (operation === 'getJob') return await this.client.job(item.required('queue'), item.required('jobId'));
    if (operation === 'closeJob') return await this.client.closeJob(item.required('queue'), item.required('jobId'));
    const leaseUrl = item.chosen('options.leaseUrl') ?? item.delivered().leaseUrl;
    const settlement = (): Settlement =>
      operation === 'ack' ? this.ackOf(item) : { verb: operation, body: bodyOf(operation, item) };
    return { ...item.json, settled: await this.settle(leaseUrl, settlement) };
  }

  private ackOf(item: Item): Settlement {
    switch (item.text('resultFrom')) {
      case 'item':
        return { verb: 'ack', body: JSON.stringify(item.json) };
      case 'items':
        return { verb: 'ack', body: JSON.stringify(this.context.getInputData().map(({ json }) => json)) };
      case 'json':
        return { verb: 'ack', body: item.jsonText('resultJson') };
      case 'text':
        return { verb: 'ack', body: item.text('resultText'), contentType: item.required('contentType') };
      default:
        return { verb: 'ack' };
    }
  }

  private async onMessage(operation: 'get' | 'delete', item: Item): Promise<IDataObject> {
    const [queue, messageId] = [item.chosen('queue'), item.chosen('messageId')];
    const path = this.client.queuePath(queue ?? item.delivered().queue, 'messages', messageId ?? item.delivered().messageId);
    if (operation === 'get') return await this.client.call('GET', path);

    // Sluice deletes no leased message, so this execution's own leaves by its lease.
    if (messageId === undefined && (queue === undefined || queue === item.delivered().queue)) {
      return { deleted: await this.settle(item.delivered().leaseUrl, () => ({ verb: 'ack' })) };
    }
    await this.client.call('DELETE', path);
    return { deleted: true };
  }

  private async settle(leaseUrl: string, settlement: () => Settlement): Promise<boolean> {
    const patient = (): boolean => Date.now() < this.giveUpAt && !this.context.getExecutionCancelSignal()?.aborted;
    const settled = this.settles.get(leaseUrl) ?? this.client.settle(leaseUrl, settlement(), patient);
    this.settles.set(leaseUrl, settled);
    return await settled;
  }
}

function bodyOf(verb: Exclude<Verb, 'ack'>, item: Item): string {
  switch (verb) {
    case 'fail':
      return JSON.stringify({ error: item.text('reason') });
    case 'extend':
      return JSON.stringify({ leaseMs: item.milliseconds('timeNeeded') });
    case 'requeue': {
      const fields = { delayMs: item.milliseconds('delay') };
      return item.text('dataFrom') === 'keep' ? JSON.stringify(fields) : stringifyWith(fields, 'newData', item.data());
    }
  }
}
