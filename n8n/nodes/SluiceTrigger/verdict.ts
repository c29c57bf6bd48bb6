import type { Settlement } from '../../client/client';
import type { Outcome } from './execution';

export type AckMode = 'immediately' | 'finished' | 'success' | 'later';

export type ResultMode = 'first' | 'all' | 'none';

const because = (verb: 'fail' | 'dead', error: string): Settlement => ({ verb, body: JSON.stringify({ error }) });

/** The result of an execution, as JSON text. */
export function resultOf(outcome: Outcome, mode: ResultMode): string | undefined {
  if (outcome.status !== 'success' || mode === 'none') return undefined;
  const result = mode === 'all' ? outcome.output : outcome.output?.[0];
  return result && JSON.stringify(result);
}

/**
 * What to do with a message when its execution has ended. If a Sluice node has settled
 * it already, this comes to nothing.
 */
export function verdictOn(outcome: Outcome, mode: AckMode, hasAckNode: boolean): Settlement {
  if (outcome.status === 'unfinished') return because('fail', outcome.reason);
  if (outcome.status === 'success' || mode === 'finished') return { verb: 'ack' };
  if (outcome.status === 'error') return because('fail', outcome.reason);
  if (hasAckNode) return because('fail', 'The execution ended after a Wait without reaching its Acknowledge node.');
  // It may well have succeeded, and every retry would end the same way.
  return because('dead', 'n8n does not report how an execution ends after a long Wait. End the workflow with a Sluice node that acknowledges, or give Sluice a connection to this n8n.');
}
