import {
  NodeConnectionTypes,
  NodeOperationError,
  sleep,
  type INodeType,
  type INodeTypeDescription,
  type ITriggerFunctions,
  type ITriggerResponse,
} from 'n8n-workflow';

import { Client } from '../../client/client';
import { explain, isTransient, problems, type SluiceError } from '../../client/errors';
import { queueProperty, searchQueues } from '../../client/queues';
import { Consumer } from './consumer';
import { Subscription } from './subscription';
import { isOldN8n } from './version';

/** How long a Sluice that does not answer may hold up n8n's start. */
const firstAttemptMs = 3000;

export class SluiceTrigger implements INodeType {
  description: INodeTypeDescription = {
    displayName: 'Sluice Trigger',
    name: 'sluiceTrigger',
    icon: { light: 'file:../../icons/sluice.svg', dark: 'file:../../icons/sluice.dark.svg' },
    group: ['trigger'],
    version: 1,
    subtitle: '={{ $parameter.queue }}',
    description: 'Starts the workflow for each message in a Sluice queue',
    eventTriggerDescription: 'Waiting for a message in the queue',
    defaults: { name: 'Sluice Trigger' },
    inputs: [],
    outputs: [NodeConnectionTypes.Main],
    credentials: [{ name: 'sluiceApi', required: true }],
    properties: [
      { ...queueProperty, required: true, description: 'Created if it does not exist' },
      {
        displayName: 'Acknowledge',
        name: 'acknowledge',
        type: 'options',
        noDataExpression: true,
        options: [
          {
            name: 'Execution Finishes',
            value: 'finished',
            description: 'When the execution ends, even with an error',
          },
          {
            name: 'Execution Finishes Successfully',
            value: 'success',
            description: "When the execution succeeds. A failure is retried by the queue's policy.",
          },
          {
            name: 'Immediately',
            value: 'immediately',
            description: 'On arrival, with no cap and no retries',
          },
          {
            name: 'Specified Later in Workflow',
            value: 'later',
            description: 'At a Sluice node. If none is reached, success acknowledges and failure is retried.',
          },
        ],
        default: 'success',
        description: 'When the message counts as done. For a Wait of over a minute, give Sluice a connection to this n8n, or end the workflow with a Sluice node that acknowledges.',
      },
      {
        displayName: 'Max Concurrent Executions',
        name: 'maxConcurrentExecutions',
        type: 'number',
        typeOptions: { minValue: 1, maxValue: 1000, numberPrecision: 0 },
        default: 1,
        description: 'How many unacknowledged messages this workflow holds at once',
        displayOptions: { hide: { acknowledge: ['immediately'] } },
      },
      {
        displayName: 'Options',
        name: 'options',
        type: 'collection',
        placeholder: 'Add Option',
        default: {},
        displayOptions: { hide: { acknowledge: ['immediately'] } },
        options: [
          {
            displayName: 'Result',
            name: 'result',
            type: 'options',
            options: [
              { name: 'All Items of the Last Node', value: 'all' },
              { name: 'First Item of the Last Node', value: 'first' },
              { name: 'None', value: 'none' },
            ],
            default: 'first',
            description: 'For a message that keeps its result. In queue mode, or after a long Wait, send it with Acknowledge.',
          },
          {
            displayName: 'Time Limit (Minutes)',
            name: 'timeLimit',
            type: 'number',
            typeOptions: { minValue: 0 },
            default: 0,
            description: 'Fail the message if it is not settled this long after the execution began, Waits included. 0 is no limit.',
          },
        ],
      },
    ],
  };

  methods = { listSearch: { searchQueues } };

  async trigger(this: ITriggerFunctions): Promise<ITriggerResponse> {
    if (typeof WebSocket === 'undefined') {
      throw new NodeOperationError(this.getNode(), 'Sluice Trigger needs n8n to run on Node.js 22 or newer');
    }
    const client = await Client.open(this);
    const queue = (this.getNodeParameter('queue', '', { extractValue: true }) as string).trim();
    const consumer = new Consumer(this, client);
    const subscription = new Subscription({
      client,
      logger: this.logger,
      queue,
      hello: () => consumer.hello(),
      onMessage: (envelope) => consumer.accept(envelope),
    });
    const closeFunction = (): Promise<void> => subscription.close(consumer.stop());

    const stop = (error: SluiceError): void => reportStop(this, queue, error);

    if (this.getMode() === 'manual') {
      const manualTriggerFunction = async (): Promise<void> => {
        await subscription.connect();
        subscription.keepOpen().catch(stop);
      };
      return { closeFunction, manualTriggerFunction };
    }

    // A wrong token fails the publishing. An outage must not: n8n would give up on the trigger for good.
    const first = subscription.connect().catch((error: Error) => (isTransient(error) ? undefined : Promise.reject(error)));
    await Promise.race([first, sleep(firstAttemptMs)]);
    first.then(() => subscription.keepOpen()).catch(stop);
    return { closeFunction };
  }
}

/** emitError makes n8n start the trigger again, which would create a deleted queue anew. So it is the last resort. */
function reportStop(context: ITriggerFunctions, queue: string, error: SluiceError): void {
  if (!isOldN8n(context)) return context.saveFailedExecution(error);
  context.logger.error(`Sluice Trigger on "${queue}" has stopped. ${explain(error)}`);
  if (error.message !== problems.queueDeleted) context.emitError(error);
}
