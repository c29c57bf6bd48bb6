import { sleep, type Logger } from 'n8n-workflow';

import { backoffMs, type Client, type ParkedRun, type Settlement } from '../../client/client';
import { explain, isTransient } from '../../client/errors';
import type { Envelope } from './socket';

const detachedMs = 30_000;
const firstAskAgainMs = 2000;
const longestAskAgainMs = 600_000;

const extension = (leaseMs: number): Settlement => ({ verb: 'extend', body: JSON.stringify({ leaseMs }) });

/** A lease that the trigger holds. Sluice renews it while the socket is open. */
export class Lease {
  readonly token: string;

  private running = true;

  /** Calls go one after another, so that a late renewal cannot undo a parking. */
  private last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly client: Client,
    private readonly logger: Logger,
    private readonly envelope: Envelope,
  ) {
    this.token = envelope.leaseUrl.slice(envelope.leaseUrl.lastIndexOf('/') + 1);
  }

  /** Keeps trying through any outage. */
  async settle(settlement: Settlement): Promise<void> {
    this.running = false;
    await this.send(settlement, true);
  }

  /** The work is done even if its result is refused, as by a proxy that finds it too large. */
  async ackWith(result: string): Promise<void> {
    this.running = false;
    const isSent = await this.send({ verb: 'ack', body: result }, true);
    if (!isSent) await this.send({ verb: 'ack' }, true);
  }

  /** Gives the lease a deadline of its own (0 is none), which outlives the socket and n8n. */
  async park(leaseMs: number): Promise<void> {
    await this.settle(extension(leaseMs));
  }

  /**
   * Leaves a parked execution to Sluice, which can follow it through a connection to this n8n. One may
   * be added at any time, so this asks again and again. It gives the outcome only if Sluice does not take over.
   */
  async handOver<Outcome>(run: ParkedRun, ended: Promise<Outcome>): Promise<Outcome | undefined> {
    let hasEnded = false;
    void ended.then(() => (hasEnded = true));
    for (let pauseMs = firstAskAgainMs; ; pauseMs = Math.min(2 * pauseMs, longestAskAgainMs)) {
      const answer = await this.askToFollow(run);
      if (answer === 'followed') return undefined;
      if (answer === 'refused' || hasEnded) return await ended;
      await Promise.race([ended, sleep(pauseMs)]);
    }
  }

  /** Keeps trying through any outage. Sluice refuses once the lease is over. */
  private async askToFollow(run: ParkedRun): Promise<'followed' | 'not found' | 'refused'> {
    for (let failures = 0; ; failures++) {
      const answer = await this.client.follow(this.envelope.leaseUrl, run).catch((error: Error) => error);
      if (typeof answer === 'boolean') return answer ? 'followed' : 'not found';
      if (!isTransient(answer)) return 'refused';
      await sleep(backoffMs(failures));
    }
  }

  /** Takes over the renewing, for an execution that goes on after the socket is closed. */
  async detach(): Promise<void> {
    if (this.running) {
      await this.send(extension(detachedMs), false);
      void sleep(detachedMs / 3).then(() => this.detach());
    }
    await this.last;
  }

  /** Says whether Sluice took the call. */
  private async send(settlement: Settlement, patient: boolean): Promise<boolean> {
    const { messageId, leaseUrl } = this.envelope;
    const warn = (error: unknown): boolean => {
      this.logger.warn(`Sluice Trigger could not ${settlement.verb} message "${messageId}". ${explain(error)}`);
      return false;
    };
    const sent = this.last.then(() => this.client.settle(leaseUrl, settlement, () => patient)).then(() => true, warn);
    this.last = sent;
    return await sent;
  }
}
