import { createHash } from 'node:crypto';
import { NodeOperationError, sleep, type ITriggerFunctions } from 'n8n-workflow';

import type { Client, ParkedRun } from '../../client/client';
import { execute, type Outcome } from './execution';
import { Lease } from './lease';
import type { Envelope, Hello } from './socket';
import { resultOf, verdictOn, type AckMode, type ResultMode } from './verdict';

const maxPrefetch = 1000;
const minute = 60_000;
const testRunMs = 10 * minute;
/** n8n's own timeout does not count the wait for a free worker. */
const timeoutSlackMs = 5 * minute;

/** Runs an execution for each message, and settles the message by how the execution ends. */
export class Consumer {
  private readonly held = new Set<Lease>();

  private accepting = true;

  private readonly testing: boolean;

  private readonly mode: AckMode;

  private readonly resultMode: ResultMode;

  private readonly prefetch: number;

  /** For a whole execution, Waits included. 0 is none. */
  private readonly limitMs: number;

  /** For an execution that has not parked. In queue mode, n8n never reports one that timed out. */
  private readonly runningLimitMs: number;

  private readonly hasAckNode: boolean;

  constructor(
    private readonly context: ITriggerFunctions,
    private readonly client: Client,
  ) {
    this.testing = context.getMode() === 'manual';
    this.mode = context.getNodeParameter('acknowledge') as AckMode;
    this.resultMode = context.getNodeParameter('options.result', 'first') as ResultMode;
    const cap = this.mode === 'immediately' ? maxPrefetch : Number(context.getNodeParameter('maxConcurrentExecutions'));
    if (!Number.isInteger(cap) || cap < 1 || cap > maxPrefetch) {
      throw new NodeOperationError(context.getNode(), `Max Concurrent Executions must be a whole number from 1 to ${maxPrefetch}`);
    }
    this.prefetch = this.testing ? 1 : cap;

    this.limitMs = this.testing ? testRunMs : Number(context.getNodeParameter('options.timeLimit', 0)) * minute;
    // Some versions of n8n before 2.8 do not show a node the workflow's settings.
    const { executionTimeout = 0 } = context.getWorkflowSettings?.() ?? {};
    this.runningLimitMs = this.limitMs || (executionTimeout > 0 ? executionTimeout * 1000 + timeoutSlackMs : 0);
    this.hasAckNode = context
      .getChildNodes(context.getNode().name, { includeNodeParameters: true })
      .some(({ type, disabled, parameters }) => type.endsWith('.sluice') && !disabled && parameters?.operation === 'ack');
  }

  /** The id is the same after a restart of n8n, so parked executions still count against the cap. */
  hello(): Hello {
    const { context } = this;
    const node = createHash('sha256').update(`${context.getInstanceId()} ${context.getNode().id}`).digest('hex').slice(0, 8);
    return {
      consumerId: `n8n-${context.getWorkflow().id}-${node}${this.testing ? '-test' : ''}`,
      prefetch: this.prefetch,
      leases: [...this.held].slice(-maxPrefetch).map(({ token }) => token),
    };
  }

  /** A message that is not accepted goes back to the queue when the socket closes. */
  accept(envelope: Envelope): void {
    if (!this.accepting) return;
    if (this.testing) this.accepting = false;
    const lease = new Lease(this.client, this.context.logger, envelope);
    this.held.add(lease);
    void this.attend(lease, envelope).finally(() => this.held.delete(lease));
  }

  /** Resolves when the socket may close without ending the leases of running executions. */
  async stop(): Promise<void> {
    this.accepting = false;
    await Promise.all([...this.held].map((lease) => lease.detach()));
  }

  private async attend(lease: Lease, envelope: Envelope): Promise<void> {
    if (this.mode === 'immediately' && !this.testing) {
      this.context.emit([[{ json: envelope }]]);
      return await lease.settle({ verb: 'ack' });
    }

    const began = Date.now();
    let outcome = await within(this.runningLimitMs, execute(this.context, envelope));
    if (outcome.status === 'parked') {
      await lease.park(this.limitMs && Math.max(1, Math.ceil(began + this.limitMs - Date.now())));
      this.held.delete(lease);
      const heard = await (this.testing ? outcome.ended : lease.handOver(this.parkedRun(began), outcome.ended));
      if (heard === undefined) return;
      outcome = heard;
    }
    // A test run may have run the trigger alone, so it only borrows its message.
    if (this.testing) return await lease.settle({ verb: 'requeue' });

    const result = envelope.keepResult ? resultOf(outcome, this.resultMode) : undefined;
    if (result !== undefined) return await lease.ackWith(result);
    await lease.settle(verdictOn(outcome, this.mode, this.hasAckNode));
  }

  private parkedRun(beganAt: number): ParkedRun {
    const ack = this.mode === 'finished' ? 'finished' : 'success';
    return { workflowId: String(this.context.getWorkflow().id), beganAt, ack, hasAckNode: this.hasAckNode };
  }
}

async function within<T>(limitMs: number, work: Promise<T>): Promise<T | Outcome> {
  if (limitMs === 0) return await work;
  const timer = new AbortController();
  const overdue: Outcome = { status: 'unfinished', reason: `The execution had not ended after ${Math.round(limitMs / 1000)} s.` };
  // A longer timer would fire at once.
  const expiry = sleep(Math.min(limitMs, 2 ** 31 - 1), timer.signal).then(() => overdue);
  return await Promise.race([work, expiry]).finally(() => timer.abort());
}
