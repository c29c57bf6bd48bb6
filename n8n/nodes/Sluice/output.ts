import { NodeOperationError, type IDataObject, type IExecuteFunctions, type INodeExecutionData } from 'n8n-workflow';

import { isTransient } from '../../client/errors';
import type { Item } from './item';

/** The output of one run of the node, with an item for each input item. */
export class Output {
  readonly items: INodeExecutionData[] = [];

  /** Under Continue On Fail, n8n tries the node again only if the first item has failed. */
  mayPassOnRetry = false;

  constructor(private readonly context: IExecuteFunctions) {}

  set({ index }: Item, json: IDataObject): void {
    this.items[index] = { json, binary: this.context.getInputData()[index]?.binary, pairedItem: { item: index } };
  }

  /** Throws, unless the node is set to continue on fail. */
  fail({ index }: Item, cause: Error): void {
    if (!this.context.continueOnFail()) {
      const error = new NodeOperationError(this.context.getNode(), cause);
      error.context.itemIndex = index;
      throw error;
    }
    if (index === 0) this.mayPassOnRetry = this.context.getNode().retryOnFail === true && isTransient(cause);
    this.items[index] = { json: { error: cause.message }, pairedItem: { item: index } };
  }

  warn(message: string): void {
    this.context.logger.warn(message);
  }

  async record(item: Item, work: () => Promise<IDataObject>): Promise<void> {
    try {
      this.set(item, await work());
    } catch (error) {
      this.fail(item, error as Error);
    }
  }
}
