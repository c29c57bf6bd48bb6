-- publish {id, payloadAt, key, delayMs, runAt, upsert, skip, notes, dedupeMs, idempotencyKey, units, origin,
-- upgrades, isReport, publisher}: absent -> ready or delayed. With `upsert` it replaces a waiting or dead message.
-- `origin` is what an imported or restored message brings with it. An `idempotencyKey` is remembered among the ids.
-- Outcomes: created, upserted, skipped, exists, leased, merged, foreign_then, too_large, queue_full, store_full,
-- and those of refusalOfNotes.

-- The commonest receipt is the shortest: without a state, the message is ready as of now.
local CREATED_READY = { outcome = "created" }

local IDEMPOTENCY_MS = 24 * 3600 * 1000

-- receiptAsItStands is for a publish that changes nothing. Without a record, the message has ended.
local function receiptAsItStands(outcome, m)
  if m then
    return state.receipt(outcome, m)
  end
  return { outcome = outcome, state = "done", availableAt = now, createdAt = now }
end

-- conflict gives the receipt for an id that is present and cannot be replaced.
local function conflict(o, m)
  local outcome = "exists"
  if o.skip then
    outcome = "skipped"
  elseif o.upsert then
    outcome = "leased"
  end
  return receiptAsItStands(outcome, m)
end

-- refusal says which limit keeps the message out, if one does.
local function refusal(o, m, acceptedBefore)
  local isEvent = o.notes and o.notes.event
  if rules.maxBytes > 0 and #ARGV[o.payloadAt] > rules.maxBytes and not acceptedBefore and not isEvent then
    return "too_large"
  end
  if o.units and rules.maxsize > 0 and o.units > rules.maxsize then
    return "too_large"
  end
  if rules.maxDepth > 0 and not acceptedBefore and (not m or m[STATE] == "dead") then
    if queue.ready + queue.delayed + queue.unacked >= rules.maxDepth then
      return "queue_full"
    end
  end
  return store.isFull() and "store_full"
end

-- refusalOfNotes is for a publish that asks for more than a plain message.
local function refusalOfNotes(own, m, at)
  if own.keepResult and rules.quietMs > 0 and not own.sealed then
    return "debounced"
  elseif expiry.comesFirst(own, at) then
    return "expires_first"
  end
  return jobs.refusal(own, m and notes(m) or EMPTY)
end

-- beginLife applies the notes of a message that has just been published in an upgraded queue.
local function beginLife(m, o, at)
  results.forget(m[ID])
  if notes(m).keepResult then
    setNote(m, "publisher", o.publisher)
  end
  if not o.origin then
    expiry.start(m, at)
  end
  local member = notes(m).job
  if member and o.origin then
    jobs.readmit(m)
  elseif member then
    jobs.revive(m)
    jobs.admit(m)
  end
end

function operations.publish(o)
  local m = messages:get(o.id)
  if o.idempotencyKey and dedupe.has(o.idempotencyKey) then
    return receiptAsItStands("created", m)
  end
  local remembered = not m and queue.seen > 0 and dedupe.has(o.id)
  if (m or remembered) and (not o.upsert or (m and m[STATE] == "unacked")) then
    return conflict(o, m)
  end

  local at = o.runAt or now + (o.delayMs or rules.delayMs)
  local acceptedBefore = o.isReport or (o.origin and not o.origin.reason)
  local refused = refusal(o, m, acceptedBefore) or (m and upsert.refusal(m, o))
  if o.upgrades and not refused then
    settings.upgrade()
    refused = not o.origin and refusalOfNotes(o.notes, m, at)
  end
  if refused then
    return { outcome = refused }
  end

  local outcome = (m or remembered) and "upserted" or "created"
  if m then
    upsert.replace(m, o)
  else
    m = records.emptyMessage()
    m[ID], m[STATE], m[KEY], m[NOTES] = o.id, false, o.key or "", o.notes or false
    m[CREATED_AT], m[UPDATED_AT] = now, now
    payloads.setFromCall(m, o.payloadAt, o.notes and o.notes.form)
    queue.published = queue.published + 1
  end
  if o.dedupeMs then
    dedupe.remember(o.id, o.dedupeMs)
  end
  if o.idempotencyKey then
    dedupe.remember(o.idempotencyKey, IDEMPOTENCY_MS)
  end

  if rules.upgraded then
    beginLife(m, o, at)
  end
  if o.origin then
    restore.enqueue(m, o.origin, at, acceptedBefore and outcome == "created")
    return state.receipt(outcome, m)
  end
  if m[NOTES] and expiry.hasPassed(m) then
    m[AVAILABLE_AT] = now
    expiry.giveUp(m)
  else
    state.enqueue(m, at > now and at or now)
  end
  if outcome == "created" and m[STATE] == "ready" then
    return CREATED_READY
  end
  return state.receipt(outcome, m)
end
