import {
  NodeConnectionTypes,
  type IExecuteFunctions,
  type INodeExecutionData,
  type INodeType,
  type INodeTypeDescription,
} from 'n8n-workflow';

import { Client } from '../../client/client';
import { searchQueues } from '../../client/queues';
import { Item } from './item';
import { Operations, type Operation } from './operations';
import { Output } from './output';
import { properties } from './properties';
import { publish } from './publish';
import { Results } from './results';

export class Sluice implements INodeType {
  description: INodeTypeDescription = {
    displayName: 'Sluice',
    name: 'sluice',
    icon: { light: 'file:../../icons/sluice.svg', dark: 'file:../../icons/sluice.dark.svg' },
    group: ['output'],
    version: 1,
    subtitle: '={{ $parameter.operation }}',
    description: 'Publish messages to Sluice, and settle the ones that it delivers',
    defaults: { name: 'Sluice' },
    usableAsTool: true,
    inputs: [NodeConnectionTypes.Main],
    outputs: [NodeConnectionTypes.Main],
    credentials: [{ name: 'sluiceApi', required: true }],
    properties,
  };

  methods = { listSearch: { searchQueues } };

  async execute(this: IExecuteFunctions): Promise<INodeExecutionData[][]> {
    const client = await Client.open(this);
    const operation = this.getNodeParameter('operation', 0) as Operation | 'publish' | 'getResult';
    const items = this.getInputData().map((_, index) => new Item(this, index));
    const output = new Output(this);

    if (operation === 'publish') {
      const receipts = await publish(client, items, output);
      await new Results(this, client).addToReceipts(receipts, output);
    } else if (operation === 'getResult') {
      await new Results(this, client).get(items, output);
    } else {
      const operations = new Operations(this, client);
      for (const item of items) await output.record(item, () => operations.run(operation, item));
    }
    return [output.items];
  }
}
