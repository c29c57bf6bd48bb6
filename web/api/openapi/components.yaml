components:
  securitySchemes:
    operator: {type: http, scheme: bearer, description: The API token. `gateway token` prints it.}
    key: {type: http, scheme: bearer, bearerFormat: JWT, description: A scoped key's token.}

  parameters:
    queue: {name: queue, in: path, required: true, schema: &name {type: string, minLength: 1, maxLength: 200}}
    name: {name: name, in: path, required: true, schema: *name}
    consumerId: {name: consumerId, in: path, required: true, schema: *name}
    id: {name: id, in: path, required: true, schema: &id {type: string, minLength: 1, maxLength: 500}}
    token: {name: token, in: path, required: true, schema: &text {type: string}, description: The last part of a `leaseUrl`.}
    slug: {name: slug, in: path, required: true, schema: *text, description: The unguessable part of a source's `url`.}
    state: {name: state, in: query, schema: &state {$ref: "#/components/schemas/State"}}
    key: {name: key, in: query, schema: *text}
    group: {name: group, in: query, schema: *text}
    job: {name: job, in: query, schema: *text, description: The id of a job.}
    q: {name: q, in: query, schema: *text, description: Text in the payload in any letter case.}
    from: {name: from, in: query, schema: *text, description: RFC 3339 or epoch milliseconds.}
    to: {name: to, in: query, schema: *text, description: RFC 3339 or epoch milliseconds.}
    cursor: {name: cursor, in: query, schema: *text, description: From the page before.}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    waitMs: {name: waitMs, in: query, schema: {type: integer, minimum: 0, maximum: 300000}, description: How long to wait for the result.}

  responses:
    Refusal:
      description: The message names the field and the remedy. 429 and 503 carry `Retry-After`.
      content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}

  schemas:
    State: {type: string, enum: [ready, delayed, unacked, dead, done]}
    Instant:
      description: Epoch milliseconds, or RFC 3339 with an offset.
      oneOf: [&at {type: integer, format: int64}, *text]
    Refusal: {type: object, required: [error], properties: {error: &error {$ref: "#/components/schemas/Error"}}}
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string, enum: [VALIDATION_ERROR, UNAUTHENTICATED, FORBIDDEN, NOT_FOUND, CONFLICT, QUEUE_FULL, NO_ANSWER, SERVICE_UNAVAILABLE, INTERNAL_ERROR]}
        message: *text
        resource: {type: object, required: [type, id], properties: {type: *text, id: *text, queue: *text}}
        details: {type: object}

    # Messages
    Draft:
      type: object
      required: [data]
      properties:
        data: &data {type: [object, array, string, number, boolean, "null"], items: {}, description: Any JSON value. It is kept byte for byte.}
        id: {<<: *id, description: By default one is generated.}
        key: {type: string, maxLength: 500, description: Messages with the same key run one at a time and in order.}
        delayMs: &ms {type: integer, format: int64, minimum: 0}
        ttlMs: &ttl {<<: *ms, maximum: 2592000000, description: TheMQ's name for `delayMs`.}
        runAt: &instant {$ref: "#/components/schemas/Instant"}
        upsert: {type: boolean, description: Replace a waiting or dead message that has the id.}
        onConflict: {type: string, enum: [error, skip]}
        idempotencyKey: {type: string, maxLength: 500, description: For a day a repeat with the same key and id stores nothing more and succeeds. It is the default id.}
        retry: &retry {$ref: "#/components/schemas/Retry"}
        <<: &options
          group: {type: string, maxLength: 500, description: "Whose it is, such as a tenant's. Groups take turns, and a limit can hold each to an allowance."}
          priority: &priority {type: integer, minimum: -100, maximum: 100, description: The highest goes first. By default 0.}
          keepResult: {type: boolean, description: Keep its result for a day. `then` and `waitMs` imply it.}
          then: {type: string, maxLength: 200, description: "A queue that gets a `MessageReport` when it ends, or a `JobReport` when its job does."}
        expiresAt: *instant
        expireAfterMs: &expireAfterMs {<<: *ms, description: "How long a message may wait once it is due, before it goes dead. 0 is for ever."}
        job: &membership {$ref: "#/components/schemas/Membership"}
    Drafts:
      type: object
      required: [messages]
      properties: {messages: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/Draft"}}}
    Receipt:
      type: object
      required: [id, queue, state, availableAt, createdAt, upserted, skipped, deliveryCount]
      properties:
        <<: &receipt
          <<: &placement {id: *text, queue: *text, state: *state, availableAt: *at}
          createdAt: *at
          upserted: &flag {type: boolean}
          skipped: *flag
          deliveryCount: &count {type: integer, minimum: 0}
        result: &result {$ref: "#/components/schemas/MessageResult"}
    Results:
      type: object
      required: [results]
      properties:
        results:
          type: array
          items:
            type: object
            description: A receipt or an error, with the status that a single publish would have had.
            required: [status]
            properties: {<<: *receipt, status: *count, error: *error}
    Message:
      type: object
      required: [id, queue, state, availableAt, data, key, consumerId, deliveryCount, visibleAt, createdAt, updatedAt, attempts]
      properties:
        <<:
          - *placement
          - &content
            <<: *options
            expiresAt: {<<: *at, description: When it goes dead if it is still waiting.}
            job: *membership
            data: *data
            key: &textOrNull {type: [string, "null"]}
            deliveryCount: *count
            messageIds: {type: array, items: *text, description: The messages that debounce merged into `data`.}
            encoding: {type: [string, array], items: *textOrNull, description: "`base64` where a source's body is bytes; in a batch, one for each part."}
            request:
              type: object
              description: What came with a source's body.
              properties:
                method: *text
                headers: &texts {type: object, additionalProperties: *text}
                query: {type: object}
                bodyBase64: {type: string, description: "The body as it came, if `data` has lost letters."}
        consumerId: *textOrNull
        visibleAt: &visibleAt {<<: *at, description: When the lease expires; 0 if there is no deadline.}
        createdAt: *at
        updatedAt: *at
        retry: *retry
        attempts: &attempts {type: array, items: {$ref: "#/components/schemas/Attempt"}, description: The last 20.}
        executionUrl: {type: string, description: The n8n execution that is running it.}
    Attempt:
      type: object
      required: [at, consumerId, verdict, status, durationMs, response]
      properties:
        at: *at
        consumerId: *text
        verdict: *text
        status: *count
        durationMs: *at
        response: *text
        executionUrl: &execution {type: string, description: Its n8n execution.}
    MessagePage:
      type: object
      required: [messages, cursor]
      properties: {messages: {type: array, items: {$ref: "#/components/schemas/Message"}}, cursor: *textOrNull}
    Retime: {type: object, minProperties: 1, maxProperties: 1, properties: {ttl: *ttl, delayMs: *ms, runAt: *instant}}
    Placement: {type: object, required: [id, queue, state, availableAt], properties: *placement}
    Selection: {type: object, properties: {state: *state, key: *text, group: *text, job: *text, q: *text, from: *instant, to: *instant, cursor: *text}}
    Replayed: {type: object, required: [queue, replayed, cursor], properties: {queue: *text, replayed: *count, cursor: *textOrNull}}
    Purged: {type: object, required: [queue, purged, cursor], properties: {queue: *text, purged: *count, cursor: *textOrNull}}

    # Results and jobs
    MessageResult:
      type: [object, "null"]
      description: How a message ended, with the answer that ended it. It is null until then. A publish has it only with `waitMs`.
      required: [state, status, contentType, data]
      properties:
        state: {type: string, enum: [done, dead, deleted]}
        status: {type: [integer, "null"], description: "Null for an ack, and where there was no answer."}
        contentType: *textOrNull
        data: {<<: *data, description: "The body: JSON as it is, a form as an object, text as a string, and other bytes in base64."}
        encoding: {type: string, enum: [base64]}
        omitted: {type: string, enum: [too_large, store_full, unreadable], description: Why the body was not kept. It is never cut.}
        reason: {type: string, description: Why the message is dead.}
    ResultReply: {type: object, required: [result], properties: {result: *result}}
    Membership:
      type: object
      description: Makes a message one of a job. All of them give the same `total` and `then`.
      required: [id, total]
      properties: &membershipFields {id: *id, total: {type: integer, minimum: 1, maximum: 1000000}}
    Job:
      type: object
      required: [id, queue, then, state, total, published, done, dead, deleted, missing, createdAt, closesAt, finishedAt]
      properties:
        <<: &jobCounts {total: *count, done: *count, dead: *count, deleted: *count}
        id: *text
        queue: *text
        then: *text
        state: {type: string, enum: [open, finished]}
        published: *count
        missing: &missing {<<: *count, description: The messages that had not come when it was closed.}
        createdAt: *at
        closesAt: {type: [integer, "null"], format: int64, description: When it is closed unless another message comes.}
        finishedAt: &atOrNull {type: [integer, "null"], format: int64}
    Jobs: {type: object, required: [jobs], properties: {jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}}}
    MessageReport:
      type: object
      description: The `data` that the queue named by `then` gets when a message ends.
      required: [type, queue, messageId, result]
      properties: {type: {type: string, enum: [message.finished]}, queue: *text, messageId: *text, result: *result}
    JobReport:
      type: object
      description: The `data` that the queue named by `then` gets when a job finishes.
      required: [type, queue, job, total, done, dead, deleted]
      properties: {<<: *jobCounts, type: {type: string, enum: [job.finished]}, queue: *text, job: *text, missing: *missing}

    # Leases. Their bodies may hold anything else, as no-code tools forward what they have.
    Failure: {type: object, additionalProperties: true, properties: {error: {description: Goes into the attempt log.}}}
    LeaseRequeue: {type: object, additionalProperties: true, properties: {newData: *data, delayMs: *ms}}
    Extension: {type: object, additionalProperties: true, properties: {leaseMs: {<<: *ms, description: From now; 0 is no deadline.}}}
    ParkedRun:
      type: object
      required: [workflowId, ack]
      properties:
        workflowId: {type: string, minLength: 1, maxLength: 64}
        beganAt: {type: integer, format: int64, description: "When the trigger began the execution, by n8n's clock."}
        ack: {type: string, enum: [success, finished]}
        hasAckNode: {<<: *flag, description: "If so, an execution that n8n has not kept fails. Otherwise its message is dead."}
    Followed: {type: object, required: [followed], properties: {followed: *flag}}
    Settled: {type: object, required: [settled], properties: {settled: *flag, visibleAt: *visibleAt}}

    # Consuming
    Pull:
      type: object
      properties:
        consumerId: *name
        count: {type: integer, minimum: 1, maximum: 1000, default: 1}
        prefetch: {type: integer, minimum: 1, maximum: 1000, description: The most leases that this consumer may hold.}
        visibilityTimeoutMs: {<<: *ms, minimum: 100, maximum: 43200000}
        waitMs: {<<: *ms, maximum: 60000, description: How long to wait for a message.}
    Deliveries:
      type: object
      required: [consumerId, messages]
      properties:
        consumerId: *text
        messages:
          type: array
          items:
            type: object
            required: [id, queue, data, key, deliveryCount, redelivered, leaseUrl, visibleAt]
            properties: {<<: *content, id: *text, queue: *text, redelivered: *flag, leaseUrl: *text, visibleAt: *visibleAt}
    Envelope:
      type: object
      required: [queue, messageId, consumerId, data, key, deliveryCount, redelivered, leaseUrl]
      properties: {<<: *content, queue: *text, messageId: *text, consumerId: *text, redelivered: *flag, leaseUrl: *text}
    Ack: {type: object, additionalProperties: true, properties: {result: {<<: *data, description: "The message's result, if it keeps one."}}}
    Acked: {type: object, required: [id, queue, acked, deliveries], properties: {id: *text, queue: *text, acked: *flag, deliveries: *count}}
    Requeue: {type: object, properties: {data: *data, delayMs: *ms, ttlMs: *ttl}}
    Requeued:
      type: object
      required: [id, queue, state, availableAt, requeued, deliveries]
      properties: {<<: *placement, requeued: *flag, deliveries: *count}
    Cancelled:
      type: object
      required: [queue, consumerId, cancelled, requeued]
      properties: {queue: *text, consumerId: *text, cancelled: *flag, requeued: *count}

    # Queues
    Retry:
      type: object
      properties: &retryFields
        maxAttempts: {<<: *count, maximum: 1000000, description: Counts the first; 0 is unlimited.}
        strategy: {type: string, enum: [fixed, linear, exponential]}
        baseMs: *ms
        maxMs: *ms
        factor: {type: number, minimum: 1, maximum: 100}
        jitter: {type: [number, boolean], minimum: 0, maximum: 1, description: The largest fraction by which chance lengthens a wait.}
    Rate:
      type: [object, "null"]
      description: Never more than `limit` deliveries in any window of `perMs`.
      properties: {limit: {type: integer, minimum: 1, maximum: 1000000}, perMs: {<<: *ms, minimum: 1}}
    Settings:
      type: object
      required: [paused, concurrency, rate, delayMs, visibilityTimeoutMs, retry, debounce, dedupeMs, maxDepth, maxMessageBytes, notify, history]
      properties: &settings
        paused: *flag
        concurrency: {<<: *count, description: The cap over all consumers together; 0 is none.}
        rate: &rate {$ref: "#/components/schemas/Rate"}
        delayMs: *ms
        visibilityTimeoutMs: *ms
        retry: {type: [object, "null"], properties: *retryFields}
        debounce: {type: [object, "null"], properties: {quietMs: *ms, maxWaitMs: *ms, keep: {type: string, enum: [all, last]}}}
        dedupeMs: {<<: *ms, description: How long an acked id still counts as present.}
        maxDepth: {<<: *count, description: 0 is none.}
        maxMessageBytes: {<<: *count, description: 0 is the server's limit.}
        notify: {type: string, description: "A queue that gets events such as `target.down` and `target.misconfigured`."}
        history: {type: [object, "null"], properties: {count: *count, ageMs: *ms, maxBytes: *ms}}
        limits: {type: [array, "null"], maxItems: 4, uniqueItems: true, items: *name, description: The limits under which it runs. They must exist.}
        expireAfterMs: *expireAfterMs
        maxsize: {<<: *count, description: RSMQ's limit in UTF-16 units. Only its own routes judge by it.}
    SettingsPatch: {type: object, description: A JSON merge patch. `null` restores a default., properties: *settings}
    Declared: {type: object, required: [queue, created], properties: {queue: *text, created: *flag}}
    Queue:
      type: object
      required: [queue, ready, delayed, unacked, dead, oldestReadyAt, waiting, consumers, published, delivered, acked, requeued, deleted, updated, failed, createdAt, settings,
        limited, results, resultBytes, openJobs]
      properties:
        <<: &depths
          queue: *text
          ready: *count
          delayed: *count
          unacked: *count
          dead: *count
          oldestReadyAt: *atOrNull
          waiting:
            type: [object, "null"]
            description: Why the messages are not moving.
            required: [reason, message]
            properties:
              reason: {type: string, examples: [paused, no_consumer, at_capacity, limit, target_down, target_misconfigured, connection_down]}
              message: *text
        consumers: {type: array, items: {type: object, required: [id, prefetch, unacked], properties: {id: *text, prefetch: *count, unacked: *count}}}
        published: &total {type: integer, format: int64, minimum: 0}
        delivered: *total
        acked: *total
        requeued: *total
        deleted: *total
        updated: *total
        failed: *total
        createdAt: *at
        settings: {$ref: "#/components/schemas/Settings"}
        limited: {<<: *count, description: The ready messages that their group's allowance holds back.}
        results: {<<: *count, description: The results that it keeps.}
        resultBytes: *total
        openJobs: *count
    QueuePage:
      type: object
      required: [queues]
      properties:
        cursor: *text
        queues:
          type: array
          items:
            type: object
            required: [queue, ready, delayed, unacked, dead, oldestReadyAt, waiting, consumers]
            properties: {<<: *depths, consumers: *count}

    # Limits
    LimitSettings:
      type: object
      properties: &limit
        <<: &allowance
          concurrency: {<<: *count, maximum: 100000, description: The most leases at once; 0 is no cap.}
          rate: *rate
        perGroup: {type: [object, "null"], description: The allowance of each group., properties: *allowance}
    Limit:
      type: object
      required: [name, concurrency, rate, perGroup, inUse, rateFreeAt, queues, groups]
      properties:
        <<: *limit
        name: *text
        missing: {<<: *flag, description: "A queue names it but its settings are lost, so it allows nothing until it is saved again."}
        inUse: *count
        rateFreeAt: {<<: *atOrNull, description: When its rate allows the next lease; null if it does now.}
        queues:
          type: array
          description: All that name it.
          items: {type: object, required: [queue, inUse, waiting], properties: {queue: *text, inUse: *count, waiting: *flag}}
        groups:
          type: array
          description: The 20 busiest.
          items:
            type: object
            required: [group, inUse, rateUsed, waiting]
            properties: {group: *text, inUse: *count, rateUsed: *count, waiting: *flag}
    Limits: {type: object, required: [limits], properties: {limits: {type: array, items: {$ref: "#/components/schemas/Limit"}}}}

    # Targets
    TargetSettings:
      type: object
      required: [url]
      properties: &target
        url: {type: string, maxLength: 4096, description: A scoped key reads only its origin.}
        method: {type: string, enum: [POST, PUT, PATCH], description: By default POST.}
        concurrency: {type: integer, minimum: 1, maximum: 10000, description: By default 1.}
        rate: *rate
        ack: {type: string, enum: [success, finished, later, immediately], description: By default success.}
        doneWhen: {type: string, maxLength: 4096, description: "An expression over `status`, `headers` and `body` that is true for a success. Only the API token may set it."}
        format: {type: string, enum: [envelope, raw], description: By default envelope.}
        timeoutMs: {<<: *ms, description: For the answer. By default 5 minutes; 0 is no deadline.}
        leaseMs: {<<: *ms, description: For a later ack. By default 15 minutes; 0 is no deadline.}
        headers: {type: [object, "null"], additionalProperties: *textOrNull}
        auth: {$ref: "#/components/schemas/TargetAuth"}
        secret: {type: string, description: Signs pushes. By default one is generated.}
        paused: *flag
    TargetPatch: {type: object, description: A JSON merge patch. `null` restores a default., properties: *target}
    TargetAuth:
      type: [object, "null"]
      description: Reads leave out the credentials.
      properties:
        type: {type: string, enum: [jwt, aws, google]}
        algorithm: &forJWT {type: string, description: For `jwt`.}
        secret: *forJWT
        privateKey: *forJWT
        region: &forAWS {type: string, description: For `aws`.}
        service: *forAWS
        accessKeyId: *forAWS
        secretAccessKey: *forAWS
        sessionToken: *forAWS
        serviceAccount: {<<: *texts, description: For `google`. A service account's key file.}
        audience: {type: string, description: For `google`.}
    Target:
      type: object
      required: [name, queue, url, method, concurrency, rate, ack, format, timeoutMs, leaseMs, headers, auth, paused, state, inFlight, lastError, lastErrorAt, advice, followedBy]
      properties:
        <<: *target
        name: *text
        queue: *text
        state: {type: string, enum: [active, throttled, down, gone, misconfigured, paused]}
        inFlight: *count
        lastError: *textOrNull
        lastErrorAt: *atOrNull
        advice: *textOrNull
        followedBy: {<<: *textOrNull, description: The connection that follows its runs. A scoped key always reads null.}
    Targets: {type: object, required: [targets], properties: {targets: {type: array, items: {$ref: "#/components/schemas/Target"}}}}
    TestMessage: {type: object, properties: {data: *data}}
    Trial:
      type: object
      required: [verdict, status, durationMs, response, explanation]
      properties: {verdict: *text, status: *count, durationMs: *ms, response: *text, explanation: *text, executionUrl: *execution}

    # Connections
    ConnectionSettings:
      type: object
      required: [url]
      properties:
        url: {type: string, description: "n8n's address, as the gateway reaches it."}
        apiKey: {type: string, description: "An n8n API key. Without it the stored key is kept, if `url` is unchanged."}
        webhookUrl: {type: string, description: The base of its webhooks. By default `url`.}
    Connection:
      type: object
      description: The key is never shown.
      required: [name, url, webhookUrl, state, lastError]
      properties:
        name: *text
        url: *text
        webhookUrl: *text
        state: {type: string, enum: [active, down, misconfigured]}
        lastError: *textOrNull
    Connections: {type: object, required: [connections], properties: {connections: {type: array, items: {$ref: "#/components/schemas/Connection"}}}}
    Workflow:
      type: object
      description: One Webhook node of a published workflow.
      required: [id, name, url, method, respond, auth, problem, blocked]
      properties:
        id: *text
        name: *text
        url: {type: string, description: The node's production URL.}
        method: *text
        respond: {type: string, examples: [onReceived, lastNode, responseNode, streaming], description: When the node answers.}
        auth: {type: string, examples: [none, basicAuth, headerAuth, jwtAuth], description: The authentication that the node wants.}
        problem: {type: string, description: "What stands in the way of a target that has only this URL and method, or empty."}
        blocked: {type: boolean, description: The problem has to be mended in n8n. Otherwise a target's settings can meet it.}
    Workflows: {type: object, required: [workflows], properties: {workflows: {type: array, items: {$ref: "#/components/schemas/Workflow"}}}}

    # Sources
    SourceSettings:
      type: object
      required: [routes]
      properties: &source
        routes:
          type: array
          minItems: 1
          maxItems: 50
          items: {type: object, required: [queue], properties: {queue: *name, when: &expression {type: string, description: An expression.}}}
        split: *expression
        id: *expression
        dedupeMs: {type: integer, format: int64, minimum: 0, description: A day by default.}
        key: *expression
        group: *expression
        priority: *expression
        verify:
          type: object
          description: Reads leave out `secret` and `token`.
          required: [scheme]
          properties:
            scheme:
              type: string
              enum: [standard, github, stripe, shopify, slack, meta, telegram, gitlab, twilio, zoom, msgraph, discord, woocommerce,
                hubspot, paddle, calendly, typeform, linear, notion, token, hmac]
            secret: *text
            token: {type: string, description: For `meta`.}
            header: {type: string, description: For `hmac` and `token`.}
            algorithm: &forHMAC {type: string, description: For `hmac`.}
            encoding: *forHMAC
            prefix: *forHMAC
            signed: &expressionForHMAC {type: string, description: "An expression, for `hmac`."}
            signature: {type: string, description: "An expression, for `hmac` and `token`."}
            timestamp: *expressionForHMAC
        handshake:
          type: object
          required: [when]
          properties:
            when: *expression
            body: *expression
            headers: {type: object, additionalProperties: *expression}
            contentType: *text
            status: {type: integer, minimum: 200, maximum: 299}
            unsigned: {type: boolean}
            verificationToken: *expression
        reply:
          oneOf:
            - {type: object, properties: {status: {type: integer, minimum: 200, maximum: 299}, contentType: *text, body: *text}}
            - {type: string, enum: [result], description: The caller waits for the answer to its message.}
        waitMs: {<<: *ms, maximum: 300000, description: How long a caller waits for the reply `result`. By default 30 s.}
    SourceTest:
      type: object
      properties:
        method: *text
        path: *text
        query: *text
        headers: *texts
        body: {description: "JSON, or a string with the body's text."}
        bodyBase64: {type: string, description: In place of `body`.}
        settings: {$ref: "#/components/schemas/SourceSettings"}
    SourcePreview:
      type: object
      required: [outcome, total, members]
      properties:
        outcome: &outcome {type: string, enum: [refused, failed, accepted, duplicate, filtered, answered]}
        reason: *text
        warning: *text
        total: *count
        members:
          type: array
          description: The first hundred.
          items:
            type: object
            required: [outcome, queues, deadIn]
            properties:
              outcome: *outcome
              queues: &queueNames {type: array, items: *text}
              deadIn: *queueNames
              id: *text
              key: *text
              group: *text
              priority: *priority
              error: *text
              body: *text
    Source:
      type: object
      required: [name, url, routes, createdAt, counts, lastFailed, lastFiltered, lastRefused]
      properties:
        <<: *source
        name: *text
        url: *text
        createdAt: *at
        counts: {type: object, properties: {accepted: *total, duplicate: *total, failed: *total, filtered: *total, refused: *total}}
        verificationToken: {type: string, description: "What a handshake brought, until it is saved as the secret."}
        lastRequestAt: *at
        lastMissingIdAt: *at
        lastFiltered: &samples {type: array, items: {$ref: "#/components/schemas/Sample"}}
        lastFailed: *samples
        lastRefused: *samples
    Sample:
      type: object
      description: The start of a request that was not accepted.
      properties: {at: *at, reason: *text, method: *text, query: *text, headers: *texts, body: *text, size: *count}
    Sources: {type: object, required: [sources], properties: {sources: {type: array, items: {$ref: "#/components/schemas/Source"}}}}
    Reception: {type: object, required: [outcome], properties: {outcome: *outcome}}
    Unanswered: {type: object, required: [outcome, messageId], properties: {outcome: *outcome, messageId: *text}}

    # Schedules
    ScheduleSettings:
      type: object
      description: Give either `cron` or `every`.
      properties: &schedule
        <<: *options
        expireAfterMs: {<<: *ms, description: Counts from the time of the run. By default the queue's.}
        cron: *text
        every: {type: string, description: An ISO 8601 duration.}
        timezone: {type: string, description: By default UTC.}
        startAt: *instant
        data: *data
        key: *textOrNull
        overlap: {type: string, enum: [skip, allow], description: Whether to run while the last run is unsettled.}
        paused: *flag
    Schedule:
      type: object
      required: [name, queue, timezone, data, key, overlap, paused, nextRunAt, lastRunAt]
      properties: {<<: *schedule, name: *text, queue: *text, startAt: *at, nextRunAt: *atOrNull, lastRunAt: *atOrNull}
    Schedules: {type: object, required: [schedules], properties: {schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}}}
    SchedulePreview: {type: object, properties: {<<: *schedule, from: *instant, count: {type: integer, minimum: 1, maximum: 1000, default: 5}}}
    Runs: {type: object, required: [runs], properties: {runs: {type: array, items: *at}}}

    # Keys
    KeySettings:
      type: object
      required: [name, queues, can]
      properties: &key
        name: *name
        queues: {type: array, minItems: 1, maxItems: 100, items: *name, description: "Patterns, in which `*` is any text and `?` any one character."}
        can: {type: array, minItems: 1, items: {type: string, enum: [publish, consume, subscribe, read]}}
    Key: {type: object, required: [id, name, queues, can, createdAt], properties: &storedKey {<<: *key, id: *text, createdAt: *at}}
    NewKey: {type: object, required: [id, name, queues, can, createdAt, token], properties: {<<: *storedKey, token: *text}}
    Keys: {type: object, required: [keys], properties: {keys: {type: array, items: {$ref: "#/components/schemas/Key"}}}}

    # Backup
    RestoreStep:
      type: object
      description: One record of a backup, with the backup's header.
      required: [sluice]
      properties:
        sluice: {type: object, required: [version, id], properties: {version: *count, id: *name, exportedAt: *at, origin: *text}}
        limit: {type: object, properties: {<<: *limit, name: *name}}
        key: {type: object, properties: {<<: *storedKey, tokenSha256: *text}}
        connection: {type: object, properties: {name: *name, spec: {type: object}}}
        source: {type: object, properties: {<<: *source, name: *text, slug: *text, origin: *text, createdAt: *at, verificationToken: *text}}
        queue: *name
        settings: {$ref: "#/components/schemas/Settings"}
        finish: {type: boolean, description: A queue's settings pause it until they are sent again with this.}
        target: {type: object, properties: {name: *name, spec: {type: object}}}
        schedule: {type: object, properties: {<<: *schedule, name: *name, nextRunAt: *at, data: {type: string, description: JSON text.}}}
        jobs:
          type: array
          maxItems: 1000
          items: {type: object, properties: {<<: *jobCounts, id: *id, then: *name, published: *count, closed: *flag, createdAt: *at, finishedAt: *at}}
    RestoreOutcome:
      type: object
      required: [restored]
      properties: {restored: {type: boolean, description: False if a restore of this backup has already finished the queue.}}
    PastMessage:
      type: object
      description: Give either `data`, or `bytes` with their `form`.
      required: [id]
      properties:
        <<: *options
        expiresAt: *at
        expireAfterMs: *expireAfterMs
        job: {type: object, properties: {<<: *membershipFields, createdAt: *at, counted: {type: string, enum: [done, dead, deleted]}}}
        id: *id
        key: *text
        data: *data
        bytes: {type: string, contentEncoding: base64}
        form: {type: string, enum: [request, batch], description: Without it the bytes are JSON.}
        state: {type: string, enum: [ready, delayed, dead]}
        availableAt: *at
        createdAt: *at
        firstLeasedAt: *at
        deadAt: *at
        order: {<<: *total, description: Its position in the queue. By default at the back.}
        place: {<<: *total, description: Its position among those of its key.}
        deliveryCount: *count
        spent: *count
        attempts: *attempts
        webhookId: *text
        inheritsExpiry: {type: boolean, description: Its expireAfterMs came from its queue.}
        publisher: {<<: *text, description: The key or request that may have its result.}
        retry: *retry
        dedupeMs: {<<: *ms, description: How long its id counts as present even once it is gone.}
    PastMessages:
      type: object
      required: [messages]
      properties: {messages: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/PastMessage"}}}

    # Health
    Liveness: {type: object, required: [status, service, uptimeSeconds], properties: {status: *text, service: *text, uptimeSeconds: *count}}
    Readiness:
      type: object
      required: [status, service, checks]
      properties: {status: *text, service: *text, checks: {type: array, items: {type: object, properties: {name: *text, ok: *flag}}}}
