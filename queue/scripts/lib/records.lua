-- Code generated from queue/internal/record, which explains each field. DO NOT EDIT.
-- luacheck: ignore 211 241 431

local records = {}

-- A message stays an array, as in m[STATE], because both interpreters build and change one far
-- faster than a table with names. So do a group and its use. The other records become tables.
local ID = 1
local STATE = 2
local RANK = 3
local SERIAL = 4
local KEY = 5
local PLACE = 6
local BLOCKED = 7
local PAYLOAD_ID = 8
local SIZE = 9
local CREATED_AT = 10
local UPDATED_AT = 11
local AVAILABLE_AT = 12
local FIRST_LEASED_AT = 13
local DELIVERIES = 14
local SPENT = 15
local TOKEN = 16
local CONSUMER_ID = 17
local RENEWED = 18
local LOG = 19
local NOTES = 20

function records.emptyMessage()
  return { "", "", 0, 0, "", 0, false, "", 0, 0, 0, 0, 0, 0, 0, "", "", false, "", false }
end

records.LOG_LENGTH = 20
records.UNREADABLE_PAYLOAD = "Its payload is missing from the store, or fails its checksum."
records.EXECUTION_MARK = "\010\226\129\163Execution: "
records.UPGRADED_MARK = "\193"
records.GROUP_SEPARATOR = "\010"
records.PLAIN_RANK = 100

records.keyCounts = { plain = 22, upgraded = 32, limited = 35 }

records.keyPositions = {
  ["meta"] = 1,
  ["senders"] = 2,
  ["messages"] = 3,
  ["payloads"] = 4,
  ["ready"] = 5,
  ["delayed"] = 6,
  ["unacked"] = 7,
  ["dead"] = 8,
  ["done"] = 9,
  ["consumers"] = 10,
  ["pages"] = 11,
  ["page-contents"] = 12,
  ["lines"] = 13,
  ["behind"] = 14,
  ["seen"] = 15,
  ["seen-order"] = 16,
  ["rate"] = 17,
  ["roster"] = 18,
  ["events"] = 19,
  ["targets"] = 20,
  ["schedules"] = 21,
  ["timetable"] = 22,
  ["groups"] = 23,
  ["grouped"] = 24,
  ["turns"] = 25,
  ["limited"] = 26,
  ["expiries"] = 27,
  ["results"] = 28,
  ["result-order"] = 29,
  ["jobs"] = 30,
  ["job-order"] = 31,
  ["reports"] = 32,
  ["limits"] = 33,
  ["limit-groups"] = 34,
  ["limit-rate"] = 35,
}

records.spans = {
  { field = "recent", periodMs = 10000, periods = 90 },
  { field = "day", periodMs = 900000, periods = 96 },
}

records.call = {
  length = 14,
  fromValues = function(
    operations, demands, now,
    nonce, queue, maxMessageBytes,
    maxLeasedBytes, renewedLeaseMs, heartbeatMs,
    sequence, unheard, sender,
    channel, adopter
  )
    return {
      operations = operations, demands = demands, now = now,
      nonce = nonce, queue = queue, maxMessageBytes = maxMessageBytes,
      maxLeasedBytes = maxLeasedBytes, renewedLeaseMs = renewedLeaseMs, heartbeatMs = heartbeatMs,
      sequence = sequence, unheard = unheard, sender = sender,
      channel = channel, adopter = adopter
    }
  end,
  toValues = function(r)
    return
      r.operations, r.demands or false, r.now or false,
      r.nonce, r.queue, r.maxMessageBytes,
      r.maxLeasedBytes, r.renewedLeaseMs, r.heartbeatMs,
      r.sequence, r.unheard or false, r.sender or false,
      r.channel or false, r.adopter or false
  end,
}

records.queue = {
  length = 37,
  fromValues = function(
    createdAt, configuredAt, ready,
    blocked, delayed, unacked,
    dead, done, published,
    delivered, acked, requeued,
    deleted, updated, failed,
    died, rateFreeAt, rateUsed,
    serial, revision, sweepAt,
    graceUntil, writtenAt, doneBytes,
    seen, targets, schedules,
    restoredFrom, grouped, limited,
    plainTurn, recheckUpTo, limitsRevision,
    results, resultBytes, openJobs,
    expired
  )
    return {
      createdAt = createdAt, configuredAt = configuredAt, ready = ready,
      blocked = blocked, delayed = delayed, unacked = unacked,
      dead = dead, done = done, published = published,
      delivered = delivered, acked = acked, requeued = requeued,
      deleted = deleted, updated = updated, failed = failed,
      died = died, rateFreeAt = rateFreeAt, rateUsed = rateUsed,
      serial = serial, revision = revision, sweepAt = sweepAt,
      graceUntil = graceUntil, writtenAt = writtenAt, doneBytes = doneBytes,
      seen = seen, targets = targets, schedules = schedules,
      restoredFrom = restoredFrom, grouped = grouped or 0, limited = limited or 0,
      plainTurn = plainTurn or 0, recheckUpTo = recheckUpTo or 0, limitsRevision = limitsRevision or 0,
      results = results or 0, resultBytes = resultBytes or 0, openJobs = openJobs or 0,
      expired = expired or 0
    }
  end,
  toValues = function(r)
    return
      r.createdAt, r.configuredAt, r.ready,
      r.blocked, r.delayed, r.unacked,
      r.dead, r.done, r.published,
      r.delivered, r.acked, r.requeued,
      r.deleted, r.updated, r.failed,
      r.died, r.rateFreeAt, r.rateUsed,
      r.serial, r.revision, r.sweepAt,
      r.graceUntil, r.writtenAt, r.doneBytes,
      r.seen, r.targets, r.schedules,
      r.restoredFrom, r.grouped, r.limited,
      r.plainTurn, r.recheckUpTo, r.limitsRevision,
      r.results, r.resultBytes, r.openJobs,
      r.expired
  end,
}

records.attempt = {
  length = 6,
  fromValues = function(
    at, consumerId, verdict,
    status, durationMs, response
  )
    return {
      at = at, consumerId = consumerId, verdict = verdict,
      status = status, durationMs = durationMs, response = response
    }
  end,
  toValues = function(r)
    return
      r.at, r.consumerId, r.verdict,
      r.status, r.durationMs, r.response
  end,
}

records.member = {
  length = 3,
  fromValues = function(
    messageId, form, bytes
  )
    return {
      messageId = messageId, form = form, bytes = bytes
    }
  end,
  toValues = function(r)
    return
      r.messageId, r.form, r.bytes
  end,
}

records.kept = {
  length = 3,
  fromValues = function(
    position, payloadId, bytes
  )
    return {
      position = position, payloadId = payloadId, bytes = bytes
    }
  end,
  toValues = function(r)
    return
      r.position, r.payloadId, r.bytes
  end,
}

records.consumer = {
  length = 4,
  fromValues = function(
    id, held, cap,
    listedUntil
  )
    return {
      id = id, held = held, cap = cap,
      listedUntil = listedUntil
    }
  end,
  toValues = function(r)
    return
      r.id, r.held, r.cap or false,
      r.listedUntil or false
  end,
}

records.target = {
  length = 31,
  fromValues = function(
    id, held, cap,
    listedUntil, revision, paused,
    gone, down, unsettled,
    holdUntil, suspect, lastError,
    lastErrorAt, advice, rateFreeAt,
    rateUsed, rateLimit, ratePerMs,
    unreached, unreachedAt, lapses,
    backoffMs, probe, succeededAt,
    misconfigured, editedAt, timeoutMs,
    runMs, runEndedAt, unansweredUntil,
    earlyProbeAt
  )
    return {
      id = id, held = held, cap = cap,
      listedUntil = listedUntil, revision = revision, paused = paused,
      gone = gone, down = down, unsettled = unsettled,
      holdUntil = holdUntil, suspect = suspect, lastError = lastError,
      lastErrorAt = lastErrorAt, advice = advice, rateFreeAt = rateFreeAt,
      rateUsed = rateUsed, rateLimit = rateLimit, ratePerMs = ratePerMs,
      unreached = unreached, unreachedAt = unreachedAt, lapses = lapses,
      backoffMs = backoffMs, probe = probe, succeededAt = succeededAt,
      misconfigured = misconfigured, editedAt = editedAt, timeoutMs = timeoutMs,
      runMs = runMs, runEndedAt = runEndedAt, unansweredUntil = unansweredUntil,
      earlyProbeAt = earlyProbeAt
    }
  end,
  toValues = function(r)
    return
      r.id, r.held, r.cap or false,
      r.listedUntil or false, r.revision, r.paused,
      r.gone, r.down, r.unsettled,
      r.holdUntil, r.suspect or false, r.lastError,
      r.lastErrorAt, r.advice, r.rateFreeAt,
      r.rateUsed, r.rateLimit, r.ratePerMs,
      r.unreached, r.unreachedAt, r.lapses,
      r.backoffMs, r.probe or false, r.succeededAt,
      r.misconfigured or false, r.editedAt or false, r.timeoutMs or false,
      r.runMs or false, r.runEndedAt or false, r.unansweredUntil or false,
      r.earlyProbeAt or false
  end,
}

records.sample = {
  length = 5,
  fromValues = function(
    at, published, acked,
    failed, backlog
  )
    return {
      at = at, published = published, acked = acked,
      failed = failed, backlog = backlog
    }
  end,
  toValues = function(r)
    return
      r.at, r.published, r.acked,
      r.failed, r.backlog
  end,
}

records.lock = {
  length = 2,
  fromValues = function(
    owner, expiresAt
  )
    return {
      owner = owner, expiresAt = expiresAt
    }
  end,
  toValues = function(r)
    return
      r.owner, r.expiresAt
  end,
}

records.wakeUp = {
  length = 5,
  fromValues = function(
    sender, queue, revision,
    sweepInMs, hasWork
  )
    return {
      sender = sender, queue = queue, revision = revision,
      sweepInMs = sweepInMs, hasWork = hasWork
    }
  end,
  toValues = function(r)
    return
      r.sender, r.queue, r.revision,
      r.sweepInMs, r.hasWork
  end,
}

records.group = {
  ready = 1, running = 2, turn = 3,
  ranks = 4, limitedUntil = 5, limitedBy = 6
}

records.groupUse = {
  held = 1, rateUsed = 2, waiting = 3
}
