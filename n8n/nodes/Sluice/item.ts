import { createHash } from 'crypto';
import { NodeOperationError, tryToParseDateTime, type IDataObject, type IExecuteFunctions } from 'n8n-workflow';

import { SluiceError } from '../../client/errors';

/** Names a message and the lease under which it was delivered. */
export type Delivered = { queue: string; messageId: string; leaseUrl: string };

/** The node's parameters as they apply to one input item. */
export class Item {
  constructor(
    private readonly context: IExecuteFunctions,
    readonly index: number,
  ) {}

  get json(): IDataObject {
    return this.context.getInputData()[this.index]?.json ?? {};
  }

  /** Under Retry On Fail, a text that is the same for each try of this item, and for nothing else. */
  get retryKey(): string | undefined {
    return this.context.getNode().retryOnFail ? this.hashOfRun(this.index) : undefined;
  }

  /** The same for all items and tries of this run of the node, and different in each pass of a loop. */
  get runId(): string {
    return `n8n-${this.context.getExecutionId()}-${this.hashOfRun().slice(0, 16)}`;
  }

  private hashOfRun(...more: number[]): string {
    const { context } = this;
    const execution = [context.getInstanceId(), context.getWorkflow().id, context.getExecutionId()];
    const run = [context.getNode().name, context.getWorkflowDataProxy(this.index).$runIndex as number];
    return createHash('sha256').update(JSON.stringify([...execution, ...run, ...more])).digest('hex').slice(0, 32);
  }

  /** An expression may give a number where text is meant, such as an order's ID. */
  text(name: string): string {
    const value = this.context.getNodeParameter(name, this.index, '', { extractValue: name === 'queue' }) ?? '';
    return typeof value === 'object' ? JSON.stringify(value) : String(value);
  }

  /** Undefined if left empty, which differs from an expression that found nothing. */
  chosen(name: string): string | undefined {
    const written = this.context.getNodeParameter(name, this.index, '', { rawExpressions: true });
    const expression = name === 'queue' && written !== '' ? (written as { value: unknown }).value : written;
    if (expression === '') return undefined;
    const text = this.text(name).trim();
    if (text === '') throw this.invalid(`The parameter "${name}" gave nothing for this item`);
    return text;
  }

  required(name: string): string {
    const text = this.chosen(name);
    if (text === undefined) throw this.invalid(`The parameter "${name}" cannot be empty`);
    return text;
  }

  flag(name: string): boolean {
    return this.text(name) === 'true';
  }

  /** Reads a number of seconds. */
  milliseconds(name: string): number | undefined {
    const text = this.text(name).trim();
    if (text === '') return undefined;
    if (!Number.isFinite(Number(text)) || Number(text) < 0) {
      throw this.invalid(`The parameter "${name}" must be a number of seconds, not "${text}"`);
    }
    return Math.ceil(Number(text) * 1000);
  }

  integer(name: string): number | undefined {
    const text = this.text(name).trim();
    if (text === '') return undefined;
    if (Number.isInteger(Number(text))) return Number(text);
    throw this.invalid(`The parameter "${name}" must be a whole number, not "${text}"`);
  }

  /** Reads a date, in the workflow's time zone unless it names one, or a number of Unix milliseconds. */
  instant(name: string): number | undefined {
    const value = this.context.getNodeParameter(name, this.index, '') ?? '';
    if (value === '') return undefined;
    if (typeof value === 'number' || (typeof value === 'string' && /^\d{13}$/.test(value))) return Number(value);
    try {
      // n8n-workflow ships without the types of its date library.
      const date = tryToParseDateTime(value, this.context.getTimezone()) as { toMillis(): number };
      return date.toMillis();
    } catch {
      throw this.invalid(`The parameter "${name}" must be a date and time, not "${this.text(name)}"`);
    }
  }

  /** The data to send, as JSON text. */
  data(): string {
    const from = this.text('dataFrom');
    return from === 'json' ? this.jsonText('json') : JSON.stringify(from === 'text' ? this.text('text') : this.json);
  }

  jsonText(name: string): string {
    const json = this.text(name).trim();
    try {
      JSON.parse(json);
    } catch (error) {
      throw this.invalid(`The JSON field is not valid JSON (${(error as Error).message}). For plain text, choose Text.`);
    }
    return json;
  }

  /**
   * The message that started this execution, or else the one that the item names, as in a
   * sub-workflow. The trigger comes first because an item may be a message's own data.
   */
  delivered(): Delivered {
    const { context } = this;
    const proxy = context.getWorkflowDataProxy(this.index);
    const node = proxy.$ as (name: string) => { isExecuted: boolean; first(): { json: IDataObject } | undefined };
    const starts = context
      .getParentNodes(context.getNode().name)
      .filter(({ name, type }) => /\.(sluiceTrigger|webhook)$/.test(type) && node(name).isExecuted)
      .map(({ name }) => node(name).first()?.json ?? {});

    for (const json of [...starts, this.json]) {
      const delivered = deliveredIn(json);
      if (delivered) return delivered;
    }
    throw SluiceError.of(context.getNode(), 'noLease', 'Neither the trigger nor the input item names one.');
  }

  private invalid(message: string): NodeOperationError {
    return new NodeOperationError(this.context.getNode(), message, { itemIndex: this.index });
  }
}

/** A push is read by its headers, since the body of a raw one is a third party's. */
function deliveredIn(json: IDataObject): Delivered | undefined {
  const headers = json.headers as Record<string, string | undefined> | undefined;
  const pushed = headers?.['sluice-lease-url'];
  if (pushed !== undefined) {
    const header = (name: string): string => decodeURIComponent(headers?.[name] ?? '');
    return { queue: header('sluice-queue'), messageId: header('sluice-message-id'), leaseUrl: pushed };
  }
  return typeof json.leaseUrl === 'string' ? (json as Delivered) : undefined;
}
