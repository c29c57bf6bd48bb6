import { defineCreate, type Bundle, type ZObject } from 'zapier-platform-core';

import { jsonOf } from './input.ts';
import { sampleLeaseUrl } from './new-message.ts';
import { call } from './sluice.ts';

type Input = { leaseUrl: string; fields?: Record<string, unknown>; json?: string };

/** Only the token of the lease URL is used, so the key goes to no address that came with a message. */
export async function acknowledgeMessage(z: ZObject, bundle: Bundle<Input>): Promise<{ settled: boolean }> {
  const leaseUrl = bundle.inputData.leaseUrl.trim();
  if (leaseUrl === sampleLeaseUrl) return { settled: false };
  const path = /\/leases\/[\w-]+\.[\w-]+\.[\w-]+$/.exec(leaseUrl)?.[0];
  if (path === undefined) throw new z.errors.Error("This is not a lease URL. Choose the trigger's Lease Url field.");
  const body = jsonOf(z, 'Result', bundle.inputData);
  const reply = await call<{ settled: boolean }>(z, bundle, `${path}/ack`, { method: 'POST', body });
  return { settled: reply?.settled === true };
}

export const acknowledge = defineCreate({
  key: 'acknowledge',
  noun: 'Message',
  display: { label: 'Acknowledge Message', description: 'Marks a message as done, so that the next one can run.' },
  operation: {
    inputFields: [
      {
        key: 'leaseUrl',
        label: 'Lease URL',
        type: 'string',
        required: true,
        helpText: "Choose the trigger's Lease Url field.",
      },
      { key: 'fields', label: 'Result', dict: true, helpText: 'What the publisher gets, if it asked for a result.' },
      { key: 'json', label: 'Result as JSON', type: 'text', helpText: 'For a nested result, in place of Result.' },
    ],
    perform: acknowledgeMessage,
    sample: { settled: true },
  },
});
