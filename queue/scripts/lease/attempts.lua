-- A message's attempts: the log of them, and what becomes of it when one fails.
local MAX_LOSSES = 50 -- so that a message which kills its consumer still ends dead

local attempt = {} -- one table serves every attempt, since making a new one costs more than packing it

-- log records how the lease that began at the message's last update has gone.
function attempts.log(m, verdict, status, response)
  attempt.at, attempt.consumerId, attempt.durationMs = m[UPDATED_AT], m[CONSUMER_ID], max(0, now - m[UPDATED_AT])
  attempt.verdict, attempt.status, attempt.response = verdict, status or 0, response or ""
  local run = m[NOTES] and runs.of(m)
  if run and run.executionUrl then
    attempt.response = attempt.response .. records.EXECUTION_MARK .. run.executionUrl
  end
  m[LOG] = encoding.append(records.attempt, m[LOG], attempt, records.LOG_LENGTH)
end

-- logWithoutLease records something that happened to a waiting message.
function attempts.logWithoutLease(m, verdict, response)
  m[CONSUMER_ID], m[UPDATED_AT] = "", now
  attempts.log(m, verdict, 0, response)
end

function attempts.last(m)
  local log = encoding.unpackItems(records.attempt, m[LOG])
  return log[#log] or EMPTY
end

-- countInARow says how many of the latest attempts have a verdict.
function attempts.countInARow(m, verdict)
  local count = 0
  for _, logged in ipairs(encoding.unpackItems(records.attempt, m[LOG])) do
    count = logged.verdict == verdict and count + 1 or 0
  end
  return count
end

-- reasonOf words a settlement's answer for an event, or for a target's last error.
function attempts.reasonOf(o)
  if not o.status then
    return o.response or ""
  end
  return "HTTP " .. o.status .. (o.response and " " .. o.response or "")
end

-- requeue returns a message whose lease has ended: after a wait, or else at once with its old due time.
function attempts.requeue(m, waitMs)
  queue.requeued = queue.requeued + 1
  if notes(m).answer then
    results.dropAnswer(m)
  end
  if waitMs then
    state.enqueue(m, now + waitMs)
  else
    state.resume(m)
  end
end

-- requeueUndelivered is requeue for a lease that never reached a consumer.
function attempts.requeueUndelivered(m)
  m[DELIVERIES] = m[DELIVERIES] - 1
  attempts.requeue(m)
end

-- spend is requeue for a failure. A message with no attempt left is dead.
function attempts.spend(m, waitMs, reason)
  m[SPENT] = m[SPENT] + 1
  queue.failed = queue.failed + 1
  local limit = notes(m).maxAttempts or rules.maxAttempts
  if limit > 0 and m[SPENT] >= limit then
    state.finish(m, "dead", reason)
  else
    attempts.requeue(m, waitMs)
  end
end

-- countLoss is requeue for a lease whose socket or gateway went away.
function attempts.countLoss(m)
  setNote(m, "losses", (notes(m).losses or 0) + 1)
  if m[NOTES].losses >= MAX_LOSSES then
    state.finish(m, "dead", "its consumer was lost too often")
  else
    attempts.requeue(m)
  end
end

function attempts.giveUpUnreadable(m)
  attempts.logWithoutLease(m, "unreadable", records.UNREADABLE_PAYLOAD)
  m[TOKEN] = ""
  state.finish(m, "dead", records.UNREADABLE_PAYLOAD)
end

-- reset gives a message fresh attempts, which no earlier holder can settle.
function attempts.reset(m)
  m[DELIVERIES], m[SPENT], m[FIRST_LEASED_AT], m[TOKEN] = 0, 0, 0, ""
  setNote(m, "losses", nil)
  setNote(m, "bounces", nil)
  setNote(m, "missedAt", nil)
end
