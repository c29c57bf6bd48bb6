import type { IDataObject, IExecuteResponsePromiseData, IRun, ITriggerFunctions } from 'n8n-workflow';

import { explain } from '../../client/errors';
import type { Envelope } from './socket';
import { isOldN8n } from './version';

/** How an execution ended. n8n reports no result for one that has been parked at a Wait. */
export type Outcome =
  /** `output` is that of the last node, which n8n leaves out in queue mode. */
  | { status: 'success'; output?: IDataObject[] }
  | { status: 'unreported' }
  | { status: 'error'; reason: string }
  /** Cancelled, timed out or never started. */
  | { status: 'unfinished'; reason: string };

/** The end of a parked execution is heard of only by the n8n process that began it, and not in queue mode. */
export type Parked = { status: 'parked'; ended: Promise<Outcome> };

const unfinished = (error: unknown): Outcome => ({ status: 'unfinished', reason: explain(error) });

/** Starts an execution, and resolves when it ends or parks. */
export async function execute(context: ITriggerFunctions, envelope: Envelope): Promise<Outcome | Parked> {
  const response = context.helpers.createDeferredPromise<IExecuteResponsePromiseData>();
  const done = context.helpers.createDeferredPromise<IRun>();

  // n8n resolves `done` as soon as a long Wait starts. It keeps `response` until the true end,
  // and then resolves it with nothing in it, or rejects it on cancellation.
  let answered = false;
  const ended = new Promise<Outcome>((resolve) => {
    response.promise.then(
      (answer) => {
        answered = true;
        if (Object.keys(answer).length === 0) resolve({ status: 'unreported' });
      },
      (error) => resolve(unfinished(error)),
    );
  });

  try {
    // As it shuts down, an old n8n cancels every execution that has a `response`. So there `ended` never comes.
    context.emit([[{ json: envelope }]], isOldN8n(context) ? undefined : response, done);
    const run = (await done.promise) as IRun | undefined;
    if (run === undefined) return { status: 'unfinished', reason: 'n8n did not start the execution' };
    if (run.status !== 'waiting' && !run.waitTill) return outcomeOf(run);
    // In queue mode, `response` is resolved at the Wait too.
    return { status: 'parked', ended: answered || run.jobId !== undefined ? new Promise(() => {}) : ended };
  } catch (error) {
    return unfinished(error);
  }
}

/** n8n 1.113 reports an execution that has ended as still running. */
function statusOf({ status, finished, data }: IRun): IRun['status'] {
  if (status !== 'running') return status;
  if (data.resultData.error) return 'error';
  return finished ? 'success' : status;
}

/** Of a node with several outputs, such as If, this takes the first that has items. */
function lastOutputOf(run: IRun): IDataObject[] | undefined {
  const { runData, lastNodeExecuted = '' } = run.data.resultData;
  const outputs = runData[lastNodeExecuted]?.at(-1)?.data?.main;
  return outputs && (outputs.find((items) => items?.length) ?? []).map(({ json }) => json);
}

function outcomeOf(run: IRun): Outcome {
  const status = statusOf(run);
  if (status === 'success') return { status, output: lastOutputOf(run) };
  const { error, lastNodeExecuted } = run.data.resultData;
  const text = error ? explain(error) : `The execution ended as ${status}`;
  const reason = lastNodeExecuted ? `${lastNodeExecuted}: ${text}` : text;
  return { status: status === 'error' ? 'error' : 'unfinished', reason };
}
