import { defineApp, version as platformVersion } from 'zapier-platform-core';

import manifest from '../package.json' with { type: 'json' };
import { acknowledge } from './acknowledge.ts';
import { authentication } from './authentication.ts';
import { closeJob, findJob } from './job.ts';
import { newMessage } from './new-message.ts';
import { publish } from './publish.ts';
import { queues } from './queues.ts';
import { findResult } from './result.ts';

export default defineApp({
  version: manifest.version,
  platformVersion,
  authentication,
  triggers: { [newMessage.key]: newMessage, [queues.key]: queues },
  creates: { [publish.key]: publish, [acknowledge.key]: acknowledge, [closeJob.key]: closeJob },
  searches: { [findResult.key]: findResult, [findJob.key]: findJob },
});
