openapi: 3.1.0
info:
  title: Sluice
  version: "1"
  description: |
    Sluice stores messages and pushes them to webhooks, no faster than those can finish them.

    Instants are epoch milliseconds, and durations end in `Ms`. A request's unknown fields are
    refused by name, and so is a query that a change would not read; a response may gain fields.
    The API token may call every operation. A scoped key may call those that list one of its
    abilities under `key`, on the queues in its scope.
security: [{operator: []}]
tags:
  - {name: Messages, description: "Publish, find, replay and delete."}
  - {name: Results, description: "How a message ended, and how far a job has come."}
  - {name: Leases, description: Settle one delivery through its `leaseUrl`.}
  - {name: Consuming, description: Pull messages over REST or a WebSocket.}
  - {name: Queues, description: Depths and settings.}
  - {name: Limits, description: Caps and rates that several queues share.}
  - {name: Targets, description: The URLs to which a queue pushes.}
  - {name: Connections, description: "n8n's API, through which the runs of targets are followed."}
  - {name: Sources, description: Inbound URLs for providers' webhooks.}
  - {name: Schedules, description: Messages that are published at set times.}
  - {name: Keys, description: Scoped credentials.}
  - {name: Backup, description: What `gateway export` and `gateway restore` call.}
  - {name: Monitoring, description: "Health, metrics and this description."}

paths:
  /queues/{queue}/messages:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: publish
      tags: [Messages]
      summary: Publish a message
      description: |
        Declares the queue if needed. With `waitMs` the answer has `result`, which is null if the time ran out.
        A key must also be allowed to publish to the queue that `then` names.
      security: [{operator: []}, {key: [publish]}]
      parameters: [$ref: "#/components/parameters/waitMs"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Draft"}}}}
      responses:
        "201": {description: Stored., content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        "200": {description: Upserted or skipped., content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        "409": {description: "The id is there already, or the job cannot take the message.", content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        "413": {description: The data is too large., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        "429": {description: "The queue is at its maxDepth, or has too many open jobs.", content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listMessages
      tags: [Messages]
      summary: List messages
      description: "Takes no lease. While `cursor` is not null there may be more, even after a short page."
      security: [{operator: []}, {key: [read]}]
      parameters:
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/MessagePage"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/batch:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: publishBatch
      tags: [Messages]
      summary: Publish up to 1000 messages in order
      security: [{operator: []}, {key: [publish]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Drafts"}}}}
      responses:
        "200": {description: One result for each message., content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/messages/{id}:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/id"]
    get:
      operationId: getMessage
      tags: [Messages]
      summary: Read a message
      parameters: [{name: history, in: query, schema: {type: boolean}, description: Look among the done ones too.}]
      security: [{operator: []}, {key: [read]}]
      responses:
        "200": {description: The message., content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteMessage
      tags: [Messages]
      summary: Delete a message that is not leased
      security: [{operator: []}, {key: [consume]}]
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/messages/{id}/ttl:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/id"]
    put:
      operationId: retimeMessage
      tags: [Messages]
      summary: Change when a waiting message is due
      security: [{operator: []}, {key: [consume]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Retime"}}}}
      responses:
        "200": {description: Where it is now., content: {application/json: {schema: {$ref: "#/components/schemas/Placement"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/messages/{id}/replay:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/id"]
    post:
      operationId: replayMessage
      tags: [Messages]
      summary: Run a dead or done message again
      responses:
        "200": {description: Where it is now., content: {application/json: {schema: {$ref: "#/components/schemas/Placement"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/replay:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: replayMessages
      tags: [Messages]
      summary: Replay the dead or done messages that match
      description: The state is dead unless given. Repeat with `cursor` until it is null.
      parameters:
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/cursor"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}}
      responses:
        "200": {description: How many., content: {application/json: {schema: {$ref: "#/components/schemas/Replayed"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/purge:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: purgeMessages
      tags: [Messages]
      summary: Delete the messages that match
      description: Leased messages stay. Repeat with `cursor` until it is null.
      parameters:
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/q"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/cursor"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}}
      responses:
        "200": {description: How many., content: {application/json: {schema: {$ref: "#/components/schemas/Purged"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/messages/{id}/result:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/id"]
    get:
      operationId: getResult
      tags: [Results]
      summary: Read a message's result, or wait for it
      security: [{operator: []}, {key: [read]}]
      parameters: [$ref: "#/components/parameters/waitMs"]
      responses:
        "200": {description: The result; null if the message has yet to end., content: {application/json: {schema: {$ref: "#/components/schemas/ResultReply"}}}}
        "404": {description: There will be none., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/jobs:
    parameters: [$ref: "#/components/parameters/queue"]
    get:
      operationId: listJobs
      tags: [Results]
      summary: List jobs
      security: [{operator: []}, {key: [read]}]
      parameters: [$ref: "#/components/parameters/limit"]
      responses:
        "200": {description: "Up to `limit` open jobs, and then as many of the latest to finish.", content: {application/json: {schema: {$ref: "#/components/schemas/Jobs"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/jobs/{id}:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/id"]
    get:
      operationId: getJob
      tags: [Results]
      summary: Read a job
      description: One that has finished is kept for a day.
      security: [{operator: []}, {key: [read]}]
      responses:
        "200": {description: The job., content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/jobs/{id}/close:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/id"]
    post:
      operationId: closeJob
      tags: [Results]
      summary: Say that a job will get no more messages
      description: It is reported once those that came have ended. Closing it again changes nothing.
      security: [{operator: []}, {key: [publish]}]
      responses:
        "200": {description: The job., content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /leases/{token}/ack:
    parameters: [$ref: "#/components/parameters/token"]
    post:
      operationId: ackLease
      tags: [Leases]
      summary: Mark the message done
      security: []
      requestBody: {description: "The message's result, if it keeps one.", content: {"*/*": {}}}
      responses:
        "200": {description: Whether there was anything to do., content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}}
        "409": {description: Someone else holds the message now., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /leases/{token}/fail:
    parameters: [$ref: "#/components/parameters/token"]
    post:
      operationId: failLease
      tags: [Leases]
      summary: Spend an attempt
      security: []
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}}
      responses:
        "200": {description: Whether there was anything to do., content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}}
        "409": {description: Someone else holds the message now., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /leases/{token}/requeue:
    parameters: [$ref: "#/components/parameters/token"]
    post:
      operationId: requeueLease
      tags: [Leases]
      summary: Put the message back and spend nothing
      security: []
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/LeaseRequeue"}}}}
      responses:
        "200": {description: Whether there was anything to do., content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}}
        "409": {description: Someone else holds the message now., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /leases/{token}/dead:
    parameters: [$ref: "#/components/parameters/token"]
    post:
      operationId: buryLease
      tags: [Leases]
      summary: Give up on the message
      security: []
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}}
      responses:
        "200": {description: Whether there was anything to do., content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}}
        "409": {description: Someone else holds the message now., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /leases/{token}/extend:
    parameters: [$ref: "#/components/parameters/token"]
    post:
      operationId: extendLease
      tags: [Leases]
      summary: Ask for more time
      security: []
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Extension"}}}}
      responses:
        "200": {description: Whether there was anything to do., content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}}
        "409": {description: Someone else holds the message now., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /leases/{token}/follow:
    parameters: [$ref: "#/components/parameters/token"]
    post:
      operationId: followLease
      tags: [Leases]
      summary: Have a connection follow a parked n8n execution
      description: Sluice Trigger calls this. Only an execution that it began for this lease can be followed.
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ParkedRun"}}}}
      responses:
        "200": {description: Whether a connection has found the execution., content: {application/json: {schema: {$ref: "#/components/schemas/Followed"}}}}
        "409": {description: The lease is over., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/consume:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: consume
      tags: [Consuming]
      summary: Lease messages
      security: [{operator: []}, {key: [consume]}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Pull"}}}}
      responses:
        "200": {description: The leases; perhaps none., content: {application/json: {schema: {$ref: "#/components/schemas/Deliveries"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/messages/{id}/ack:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/id"]
    post:
      operationId: ackMessage
      tags: [Consuming]
      summary: Ack a message under whichever lease holds it
      security: [{operator: []}, {key: [consume]}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Ack"}}}}
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Acked"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/messages/{id}/requeue:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/id"]
    post:
      operationId: requeueMessage
      tags: [Consuming]
      summary: Put a leased message back
      description: A dead message runs again, unless the body has data or a delay.
      security: [{operator: []}, {key: [consume]}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Requeue"}}}}
      responses:
        "200": {description: Where it is now., content: {application/json: {schema: {$ref: "#/components/schemas/Requeued"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/consumers/{consumerId}/cancel:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/consumerId"]
    post:
      operationId: cancelConsumer
      tags: [Consuming]
      summary: End a consumer's leases
      security: [{operator: []}, {key: [consume]}]
      responses:
        "200": {description: How many messages went back., content: {application/json: {schema: {$ref: "#/components/schemas/Cancelled"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/subscribe:
    parameters: [$ref: "#/components/parameters/queue"]
    get:
      operationId: subscribe
      tags: [Consuming]
      summary: Open a WebSocket that receives messages
      security: [{operator: []}, {key: [consume]}]
      responses:
        "101": {description: The socket is open.}
        "404": {description: The request was not an upgrade.}
        default: {$ref: "#/components/responses/Refusal"}

  /queues:
    get:
      operationId: listQueues
      tags: [Queues]
      summary: List queues by name
      security: [{operator: []}, {key: [publish]}, {key: [consume]}, {key: [subscribe]}, {key: [read]}]
      parameters:
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Up to 1000 queues., content: {application/json: {schema: {$ref: "#/components/schemas/QueuePage"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}:
    parameters: [$ref: "#/components/parameters/queue"]
    put:
      operationId: declareQueue
      tags: [Queues]
      summary: Create a queue unless it exists
      description: Refuses any body but `{}`. Settings go to PATCH.
      security: [{operator: []}, {key: [publish]}, {key: [consume]}, {key: [subscribe]}]
      responses:
        "200": {description: It exists., content: {application/json: {schema: {$ref: "#/components/schemas/Declared"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: getQueue
      tags: [Queues]
      summary: Read a queue
      security: [{operator: []}, {key: [read]}]
      responses:
        "200": {description: The queue., content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    patch:
      operationId: configureQueue
      tags: [Queues]
      summary: Change settings
      description: Declares the queue if needed.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SettingsPatch"}}}}
      responses:
        "200": {description: The queue., content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteQueue
      tags: [Queues]
      summary: Delete a queue and all that it holds
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Refusal"}

  /limits:
    get:
      operationId: listLimits
      tags: [Limits]
      summary: List limits by name
      responses:
        "200": {description: Every limit., content: {application/json: {schema: {$ref: "#/components/schemas/Limits"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /limits/{name}:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      operationId: getLimit
      tags: [Limits]
      summary: Read a limit and who is using it
      responses:
        "200": {description: The limit., content: {application/json: {schema: {$ref: "#/components/schemas/Limit"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putLimit
      tags: [Limits]
      summary: Create or replace a limit
      description: It applies at once, to the queues whose setting `limits` names it.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/LimitSettings"}}}}
      responses:
        "201": {description: Created., content: {application/json: {schema: {$ref: "#/components/schemas/Limit"}}}}
        "200": {description: Replaced., content: {application/json: {schema: {$ref: "#/components/schemas/Limit"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteLimit
      tags: [Limits]
      summary: Delete a limit
      responses:
        "204": {description: Deleted.}
        "409": {description: A queue names it., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/targets:
    parameters: [$ref: "#/components/parameters/queue"]
    get:
      operationId: listTargets
      tags: [Targets]
      summary: List targets
      security: [{operator: []}, {key: [read]}, {key: [subscribe]}]
      responses:
        "200": {description: The targets that the caller may see., content: {application/json: {schema: {$ref: "#/components/schemas/Targets"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/targets/{name}:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/name"]
    get:
      operationId: getTarget
      tags: [Targets]
      summary: Read a target
      security: [{operator: []}, {key: [read]}, {key: [subscribe]}]
      responses:
        "200": {description: The target., content: {application/json: {schema: {$ref: "#/components/schemas/Target"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putTarget
      tags: [Targets]
      summary: Create or replace a target
      description: Declares the queue if needed. A key manages only the targets that it made.
      security: [{operator: []}, {key: [subscribe]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TargetSettings"}}}}
      responses:
        "201": {description: Created. Only now is its secret shown., content: {application/json: {schema: {$ref: "#/components/schemas/Target"}}}}
        "200": {description: Replaced., content: {application/json: {schema: {$ref: "#/components/schemas/Target"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    patch:
      operationId: patchTarget
      tags: [Targets]
      summary: Change a target
      security: [{operator: []}, {key: [subscribe]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TargetPatch"}}}}
      responses:
        "200": {description: The target., content: {application/json: {schema: {$ref: "#/components/schemas/Target"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteTarget
      tags: [Targets]
      summary: Delete a target
      security: [{operator: []}, {key: [subscribe]}]
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/targets/{name}/rotate:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/name"]
    post:
      operationId: rotateTargetSecret
      tags: [Targets]
      summary: Make a new signing secret
      description: For a day pushes are signed with the old one too.
      security: [{operator: []}, {key: [subscribe]}]
      responses:
        "200": {description: The target with its new secret., content: {application/json: {schema: {$ref: "#/components/schemas/Target"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/targets/{name}/test:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/name"]
    post:
      operationId: testTarget
      tags: [Targets]
      summary: Push a message that is stored nowhere
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/TestMessage"}}}}
      responses:
        "200": {description: The target's answer and what it means., content: {application/json: {schema: {$ref: "#/components/schemas/Trial"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /connections:
    get:
      operationId: listConnections
      tags: [Connections]
      summary: List connections
      responses:
        "200": {description: Every connection., content: {application/json: {schema: {$ref: "#/components/schemas/Connections"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /connections/{name}:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      operationId: getConnection
      tags: [Connections]
      summary: Read a connection
      responses:
        "200": {description: The connection., content: {application/json: {schema: {$ref: "#/components/schemas/Connection"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putConnection
      tags: [Connections]
      summary: Create or replace a connection
      description: Checks the key, its scopes and n8n's version first. The operator's targets under its webhooks are then followed.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ConnectionSettings"}}}}
      responses:
        "201": {description: Created., content: {application/json: {schema: {$ref: "#/components/schemas/Connection"}}}}
        "200": {description: Replaced., content: {application/json: {schema: {$ref: "#/components/schemas/Connection"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteConnection
      tags: [Connections]
      summary: Delete a connection
      description: Its targets stay, and are no longer followed. Messages whose runs it is following go dead.
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Refusal"}

  /connections/{name}/workflows:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      operationId: listWorkflows
      tags: [Connections]
      summary: List the Webhook nodes of published workflows
      responses:
        "200": {description: One entry for each node., content: {application/json: {schema: {$ref: "#/components/schemas/Workflows"}}}}
        "502": {description: n8n cannot be asked. The message names the remedy., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /sources:
    get:
      operationId: listSources
      tags: [Sources]
      summary: List sources
      responses:
        "200": {description: Every source., content: {application/json: {schema: {$ref: "#/components/schemas/Sources"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /sources/{name}:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      operationId: getSource
      tags: [Sources]
      summary: Read a source
      responses:
        "200": {description: The source., content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putSource
      tags: [Sources]
      summary: Create or replace a source
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SourceSettings"}}}}
      responses:
        "201": {description: Created., content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        "200": {description: Replaced. It keeps its URL., content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    patch:
      operationId: patchSource
      tags: [Sources]
      summary: Change some of a source's settings
      requestBody: {required: true, content: {application/json: {schema: {type: object, description: A JSON merge patch of `SourceSettings`.}}}}
      responses:
        "200": {description: Changed., content: {application/json: {schema: {$ref: "#/components/schemas/Source"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteSource
      tags: [Sources]
      summary: Delete a source
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Refusal"}

  /sources/{name}/test:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: testSource
      tags: [Sources]
      summary: Say what would become of a request
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SourceTest"}}}}
      responses:
        "200": {description: Nothing is stored., content: {application/json: {schema: {$ref: "#/components/schemas/SourcePreview"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /in/{name}/{slug}:
    description: A slash or a further path may follow.
    parameters: [$ref: "#/components/parameters/name", $ref: "#/components/parameters/slug"]
    post: &receive
      operationId: receivePost
      tags: [Sources]
      summary: Receive a provider's webhook as it is
      security: []
      requestBody: {content: {"*/*": {}}}
      responses: &received
        "200":
          description: Every copy is stored. A handshake, and a source with a `reply`, have answers of their own.
          content: {application/json: {schema: {$ref: "#/components/schemas/Reception"}}, "*/*": {}}
        default:
          description: |
            A refusal, or what a source with the reply `result` gives: the receiver's own status and body,
            202 with `Unanswered` once its `waitMs` has passed, or 502 with the code `NO_ANSWER`.
          content: {application/json: {schema: {anyOf: [$ref: "#/components/schemas/Refusal", $ref: "#/components/schemas/Unanswered", {}]}}, "*/*": {}}
    put: {<<: *receive, operationId: receivePut}
    patch: {<<: *receive, operationId: receivePatch}
    get: {operationId: receiveGet, tags: [Sources], summary: Receive a webhook in a query, security: [], responses: *received}
    options:
      operationId: receivePreflight
      tags: [Sources]
      summary: Let a web page post
      security: []
      responses: {"204": {description: Any origin may.}, default: {$ref: "#/components/responses/Refusal"}}
    delete: {operationId: receiveDelete, tags: [Sources], summary: Receive a webhook in a query, security: [], responses: *received}

  /queues/{queue}/schedules:
    parameters: [$ref: "#/components/parameters/queue"]
    get:
      operationId: listSchedules
      tags: [Schedules]
      summary: List schedules
      security: [{operator: []}, {key: [read]}]
      responses:
        "200": {description: Every schedule of the queue., content: {application/json: {schema: {$ref: "#/components/schemas/Schedules"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/schedules/{name}:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/name"]
    get:
      operationId: getSchedule
      tags: [Schedules]
      summary: Read a schedule
      security: [{operator: []}, {key: [read]}]
      responses:
        "200": {description: The schedule., content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putSchedule
      tags: [Schedules]
      summary: Create or replace a schedule
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ScheduleSettings"}}}}
      responses:
        "201": {description: Created., content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
        "200": {description: Replaced., content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteSchedule
      tags: [Schedules]
      summary: Delete a schedule
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Refusal"}

  /schedules/preview:
    post:
      operationId: previewSchedule
      tags: [Schedules]
      summary: Work out when a schedule would run
      security: [{operator: []}, {key: [read]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SchedulePreview"}}}}
      responses:
        "200": {description: The first runs., content: {application/json: {schema: {$ref: "#/components/schemas/Runs"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /keys:
    post:
      operationId: createKey
      tags: [Keys]
      summary: Create a key
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/KeySettings"}}}}
      responses:
        "201": {description: Created. Only now is its token shown., content: {application/json: {schema: {$ref: "#/components/schemas/NewKey"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listKeys
      tags: [Keys]
      summary: List keys
      responses:
        "200": {description: Every key., content: {application/json: {schema: {$ref: "#/components/schemas/Keys"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /keys/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    delete:
      operationId: revokeKey
      tags: [Keys]
      summary: Revoke a key and delete its targets
      responses:
        "204": {description: Revoked.}
        default: {$ref: "#/components/responses/Refusal"}

  /export:
    get:
      operationId: export
      tags: [Backup]
      summary: Stream a backup
      responses:
        "200": {description: JSON Lines with secrets in them. It is whole only if the last line is an `end` record., content: {application/jsonl: {}}}
        default: {$ref: "#/components/responses/Refusal"}

  /restore:
    post:
      operationId: restoreRecord
      tags: [Backup]
      summary: Restore one record that is not a message
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RestoreStep"}}}}
      responses:
        "200": {description: Whether it was stored., content: {application/json: {schema: {$ref: "#/components/schemas/RestoreOutcome"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /queues/{queue}/restore:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: restoreMessages
      tags: [Backup]
      summary: Store up to 1000 messages with their past
      description: An id that is there already is skipped. The queue's delay and limits do not apply.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PastMessages"}}}}
      responses:
        "200": {description: One result for each message., content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /health/live:
    get:
      operationId: live
      tags: [Monitoring]
      summary: Tell whether the process serves
      security: []
      responses:
        "200": {description: It does., content: {application/json: {schema: {$ref: "#/components/schemas/Liveness"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /health/ready:
    get:
      operationId: ready
      tags: [Monitoring]
      summary: Tell whether the store takes writes
      security: []
      responses:
        "200": {description: It does., content: {application/json: {schema: {$ref: "#/components/schemas/Readiness"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /metrics:
    get:
      operationId: metrics
      tags: [Monitoring]
      summary: Read metrics
      security: [{operator: []}, {key: [read]}]
      responses:
        "200": {description: Prometheus's text format., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Refusal"}

  /openapi.json:
    get:
      operationId: describe
      tags: [Monitoring]
      summary: Read this description
      security: []
      responses:
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Refusal"}

webhooks:
  push:
    post:
      operationId: push
      tags: [Targets]
      summary: What a target receives in the envelope format
      security: []
      parameters:
        - {name: webhook-id, in: header, required: true, schema: {type: string}, description: The same on every attempt.}
        - {name: webhook-timestamp, in: header, required: true, schema: {type: string}}
        - {name: webhook-signature, in: header, required: true, schema: {type: string}, description: As in Standard Webhooks.}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Envelope"}}}}
      responses:
        2XX: {description: "Acks the message, or with `ack: later` keeps its lease."}
        "429": {description: Holds the whole target for `Retry-After`.}
        "410": {description: Disables the target and keeps the messages.}
        default: {description: "Spends an attempt, unless it shows that the target was not reached or may still be running."}
