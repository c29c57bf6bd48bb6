import type { Authentication, Bundle, ZObject } from 'zapier-platform-core';

import { call } from './sluice.ts';

export async function testKey(z: ZObject, bundle: Bundle): Promise<object> {
  await call(z, bundle, '/queues');
  return {};
}

export const authentication: Authentication = {
  type: 'custom',
  fields: [
    {
      key: 'baseUrl',
      label: 'Base URL',
      required: true,
      helpText: 'The public address of your Sluice, such as `https://sluice.example.com`.',
    },
    {
      key: 'apiKey',
      label: 'Key',
      type: 'password',
      required: true,
      helpText: 'A scoped key. The trigger needs `subscribe` and `read`, publishing needs `publish`, and results need `read`.',
    },
  ],
  test: testKey,
  connectionLabel: '{{bundle.authData.baseUrl}}',
};
