import {
  NodeOperationError,
  sleep,
  type IDataObject,
  type IExecuteFunctions,
  type IHttpRequestMethods,
  type IHttpRequestOptions,
  type ILoadOptionsFunctions,
  type IN8nHttpFullResponse,
  type INode,
  type ITriggerFunctions,
} from 'n8n-workflow';

import { authorization, credentialType, type Credential } from './credential';
import { explain, isTransient, SluiceError } from './errors';

type Context = IExecuteFunctions | ILoadOptionsFunctions | ITriggerFunctions;

/** A body is text, so that users' JSON goes out as it was written. That of an ack is the message's result. */
export type Settlement = { verb: 'ack' | 'fail' | 'requeue' | 'dead' | 'extend'; body?: string; contentType?: string };

export type Result = IDataObject & { state: 'done' | 'dead' | 'deleted'; reason?: string };

export type ParkedRun = { workflowId: string; beganAt: number; ack: 'success' | 'finished'; hasAckNode: boolean };

export type Refusal = { error?: { code?: string; message?: string } };

const requestTimeoutMs = 30_000;

/** Stays well under the 5 s for which a restarted gateway keeps leases for their holders. */
export function backoffMs(failures: number): number {
  return Math.min(2000, 200 * 2 ** failures) * (0.5 + Math.random() / 2);
}

/** Adds a member that is already JSON text to an object. */
export function stringifyWith(fields: object, name: string, json: string): string {
  const head = JSON.stringify(fields).slice(0, -1);
  return `${head}${head === '{' ? '' : ','}"${name}":${json}}`;
}

/** Sluice's REST interface, at the credential's address and nowhere else. */
export class Client {
  private constructor(
    private readonly context: Context,
    private readonly baseUrl: string,
  ) {}

  static async open(context: Context): Promise<Client> {
    const baseUrl = (await context.getCredentials<Credential>(credentialType)).baseUrl.trim().replace(/\/+$/, '');
    if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
      throw new NodeOperationError(context.getNode(), "The credential's Base URL must be a whole http:// or https:// URL");
    }
    return new Client(context, baseUrl);
  }

  get node(): INode {
    return this.context.getNode();
  }

  queuePath(queue: string, ...rest: string[]): string {
    const segments = [queue, ...rest];
    // A URL parser would resolve these, and so address something else.
    if (segments.some((segment) => /^\.{0,2}$/.test(segment))) {
      throw new NodeOperationError(this.node, 'A queue name or ID cannot be empty, "." or ".."');
    }
    return `/queues/${segments.map(encodeURIComponent).join('/')}`;
  }

  async call<T = IDataObject>(method: IHttpRequestMethods, path: string, body?: string): Promise<T> {
    return await this.sendWithToken<T>(this.request(method, path, body));
  }

  /** Gives null if the message has not ended after `waitMs`. */
  async result(queue: string, id: string, waitMs: number, abortSignal?: AbortSignal): Promise<Result | null> {
    const path = `${this.queuePath(queue, 'messages', id, 'result')}?waitMs=${waitMs}`;
    const request = { ...this.request('GET', path, undefined), timeout: waitMs + requestTimeoutMs, abortSignal };
    return (await this.sendWithToken<{ result: Result | null }>(request)).result;
  }

  async job(queue: string, id: string): Promise<IDataObject> {
    return await this.call('GET', this.queuePath(queue, 'jobs', id));
  }

  async closeJob(queue: string, id: string): Promise<IDataObject> {
    return await this.call('POST', this.queuePath(queue, 'jobs', id, 'close'));
  }

  private async sendWithToken<T>(request: IHttpRequestOptions): Promise<T> {
    const { context } = this;
    return await this.read<T>(context.helpers.httpRequestWithAuthentication.call(context, credentialType, request));
  }

  /**
   * Settles a lease, and says whether there was anything left to settle. A settle is
   * safe to repeat, so it is retried through an outage for as long as `patient` says.
   */
  async settle(leaseUrl: string, { verb, body, contentType }: Settlement, patient: () => boolean): Promise<boolean> {
    const request = this.request('POST', `/leases/${this.tokenOf(leaseUrl)}/${verb}`, body, contentType);
    const attempt = async (): Promise<boolean> =>
      (await this.read<{ settled: boolean }>(this.context.helpers.httpRequest(request))).settled;

    for (let failures = 0; ; failures++) {
      const settled = await attempt().catch((error: Error) => (isTransient(error) && patient() ? undefined : Promise.reject(error)));
      if (settled !== undefined) return settled;
      await sleep(backoffMs(failures));
    }
  }

  /** Asks Sluice to follow a parked execution, and says whether one of its connections does. */
  async follow(leaseUrl: string, run: ParkedRun): Promise<boolean> {
    const request = this.request('POST', `/leases/${this.tokenOf(leaseUrl)}/follow`, JSON.stringify(run));
    return (await this.read<{ followed: boolean }>(this.context.helpers.httpRequest(request))).followed;
  }

  /** Only the token of a lease URL is used: its origin may be wrong from here, or not Sluice's. */
  private tokenOf(leaseUrl: string): string {
    const token = /(?:^|\/leases\/)([\w-]+\.[\w-]+\.[\w-]+)\/?$/.exec(leaseUrl.trim())?.[1];
    if (token === undefined) {
      throw new NodeOperationError(this.node, "The lease URL is not one of Sluice's", {
        description: "Use a delivery's leaseUrl as it is, with no verb after it.",
      });
    }
    return token;
  }

  async openSocket(path: string): Promise<WebSocket> {
    const headers = authorization(await this.context.getCredentials<Credential>(credentialType));
    return new WebSocket(this.baseUrl + path, { headers });
  }

  private request(
    method: IHttpRequestMethods,
    path: string,
    body: string | undefined,
    contentType = 'application/json',
  ): IHttpRequestOptions {
    return {
      method,
      url: this.baseUrl + path,
      ...(body !== undefined && { body: Buffer.from(body), headers: { 'Content-Type': contentType } }),
      timeout: requestTimeoutMs,
      disableFollowRedirect: true,
      returnFullResponse: true,
      ignoreHttpStatusErrors: true,
    };
  }

  private async read<T>(sent: Promise<unknown>): Promise<T> {
    const { origin } = new URL(this.baseUrl);
    const unreachable = (detail: string): SluiceError => SluiceError.of(this.node, 'unreachable', `${origin} ${detail}.`);
    const { statusCode, body } = (await sent.catch((error: Error) =>
      Promise.reject(unreachable(`did not answer (${explain(error.cause ?? error)})`)),
    )) as IN8nHttpFullResponse;

    if (statusCode === 204 || (statusCode < 300 && typeof body === 'object')) return body as T;
    const { code, message } = (body as Refusal | undefined)?.error ?? {};
    // Unlike a proxy's other answers, this one would come again on every retry.
    if (statusCode === 413) throw SluiceError.refusal(this.node, 413, message ?? `${origin} refused so large a body`);
    // A proxy's 401 or 404 says nothing about the token or the queue.
    if (typeof code !== 'string' || message === undefined) throw unreachable(`answered ${statusCode}, but not as Sluice does`);
    if (statusCode === 401 || statusCode === 403) throw SluiceError.of(this.node, 'wrongToken', message);
    throw SluiceError.refusal(this.node, statusCode, message);
  }
}
