import type { Bundle, HttpRequestOptions, ZObject } from 'zapier-platform-core';

type Call = {
  method?: HttpRequestOptions['method'];
  /** JSON text. */
  body?: string;
  timeoutMs?: number;
  /** Refusals that mean there is nothing there, for which the call gives undefined. */
  absent?: number[];
};

// Zapier stops a step after 30 s, and a step that is stopped cannot ask to run again.
const usualTimeoutMs = 10_000;
const stepMs = 28_000;

/** The timeout of a call that Sluice may hold for `waitMs`, in a step that has run since `began`. */
export function timeoutWithin(began: number, waitMs = 0): number {
  return Math.max(1, Math.min(waitMs + usualTimeoutMs, began + stepMs - Date.now()));
}

type Refusal = { error?: { code?: string; message?: string } };

/** Calls Sluice's API with the connection's key, at the connection's address and nowhere else. */
export async function call<T>(z: ZObject, { authData }: Pick<Bundle, 'authData'>, path: string, options: Call = {}): Promise<T | undefined> {
  const baseUrl = (authData.baseUrl ?? '').trim().replace(/\/+$/, '');
  if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
    throw new z.errors.Error('The Base URL must be a whole URL, such as https://sluice.example.com.');
  }
  // Zapier runs a throttled step again by itself.
  const outage = (cause: string): Error => new z.errors.ThrottledError(`Sluice is unreachable: ${cause}`, 30);
  const sent = z.request<T & Refusal>({
    method: options.method ?? 'GET',
    url: baseUrl + path,
    headers: { Authorization: `Bearer ${(authData.apiKey ?? '').trim()}`, 'Content-Type': 'application/json' },
    // z.request refuses a string that holds {{bundle.…}}, which a message's data may.
    body: options.body === undefined ? undefined : Buffer.from(options.body),
    redirect: 'manual',
    timeout: options.timeoutMs ?? usualTimeoutMs,
    skipThrowForStatus: true,
  });
  const { status, data } = await sent.catch((error: NodeJS.ErrnoException) =>
    Promise.reject(error.name === 'FetchError' ? outage(error.code ?? 'no answer') : error),
  );

  if (status === 204 || (status < 300 && typeof data === 'object')) return data;
  const { code, message } = (data as Refusal | undefined)?.error ?? {};
  // Proxies have statuses of their own for an outage, such as Cloudflare's 520 to 530.
  if (status === 408 || status >= 502) throw outage(message ?? `HTTP ${status}`);
  if (typeof code !== 'string' || message === undefined) {
    throw new z.errors.Error(`The Base URL answered ${status}, but not as Sluice does.`, 'NOT_SLUICE', status);
  }
  if (options.absent?.includes(status)) return undefined;
  throw new z.errors.Error(message, code, status);
}

export function queuePath(z: ZObject, queue: string, ...rest: string[]): string {
  const segments = [queue.trim(), ...rest];
  // A URL parser would resolve dots, and so address something else.
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) {
    throw new z.errors.Error('A queue name or ID cannot be empty, "." or "..".');
  }
  return `/queues/${segments.map(encodeURIComponent).join('/')}`;
}
