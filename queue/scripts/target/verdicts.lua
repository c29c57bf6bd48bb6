-- The verdicts that only a push can have. See leases.forHolder for their fields.
-- The target may have been deleted meanwhile, and its record is then a plain consumer's.

-- keepLease logs the push, and leaves its lease to last until a deadline, whatever becomes of this gateway.
local function keepLease(m, o, c, deadline)
  if not m[RENEWED] and not notes(m).unanswered then
    deadline = max(deadline, m[RANK]) -- the receiver has extended it already
  end
  unanswered.forget(m, c)
  consumers.save(c)
  attempts.log(m, o.verdict, o.status, o.response)
  m[RENEWED] = false
  leases.setDeadline(m, max(deadline, runs.unfollow(m)))
end

-- later: the target has accepted the message, and will settle it within `ms`.
operations.later = leases.forHolder(function(m, o, c)
  if c.revision then
    health.noteAnswer(c, m, o, false)
    health.noteSuccess(c, m)
  end
  setNote(m, "later", o.ms or 0)
  if m[NOTES].answer then
    results.dropAnswer(m) -- its result is the ack that is to come
  end
  keepLease(m, o, c, clock.deadline(now, o.ms or 0))
end)

-- timeout: no answer came, and the work may still be going on. The lease keeps its slot and
-- its key until `ms` after it began, and then fails.
operations.timeout = leases.forHolder(function(m, o, c)
  if c.revision then
    health.noteError(c, attempts.reasonOf(o))
  end
  keepLease(m, o, c, clock.deadline(m[UPDATED_AT], o.ms or 0))
  setNote(m, "retryIn", o.retryInMs or 0)
  unanswered.show(m, c)
end)

-- A message is to blame for a miss if the target has taken a later push since its last one, and is not down.
local function isToBlame(m, c)
  local missedAt = notes(m).missedAt
  return missedAt and c.revision and c.succeededAt >= missedAt and not c.down
end

-- not_reached: the push did not reach the target. The message goes to the back, so the next probe
-- is another. It spends an attempt only if it is to blame, which after a `blameless` failure it never is.
operations.not_reached = leases.forHolder(function(m, o, c)
  -- It takes time to learn that a followed push was never run, and the target may have recovered by then.
  local isOldNews = c.revision and runs.of(m) and c.succeededAt > m[UPDATED_AT]
  if c.revision and not isOldNews then
    health.noteError(c, attempts.reasonOf(o))
    health.noteNotReached(c, m, o)
  end
  local spends = not o.blameless and isToBlame(m, c)
  leases.settle(m, o)
  if not o.blameless then
    setNote(m, "missedAt", now)
  end
  if spends then
    attempts.spend(m, o.retryInMs or 0, attempts.reasonOf(o))
  else
    attempts.requeueUndelivered(m)
  end
end)

-- throttle: the target asked for a pause of `ms`, or else of our choosing. The whole target
-- is held, and nothing is spent.
operations.throttle = leases.forHolder(function(m, o, c)
  if c.revision then
    health.noteAnswer(c, m, o, false)
    health.noteError(c, attempts.reasonOf(o))
    health.pause(c, o.ms or 0)
  end
  leases.settle(m, o)
  attempts.requeue(m)
end)

-- gone: the target no longer exists. It is disabled, and the message is kept.
operations.gone = leases.forHolder(function(m, o, c)
  if c.revision and not health.predatesEdit(c, m) then
    health.noteError(c, attempts.reasonOf(o))
    health.noteGone(c)
  end
  leases.settle(m, o)
  attempts.requeueUndelivered(m)
end)

local function misconfigure(m, o, c)
  if c.revision and not health.predatesEdit(c, m) then
    health.noteMisconfigured(c, attempts.reasonOf(o), o.advice)
  end
  leases.settle(m, o)
end

-- misconfigure: the target cannot work as it is set up, and gets nothing until it is edited.
-- The message was not sent, and is kept.
operations.misconfigure = leases.forHolder(function(m, o, c)
  misconfigure(m, o, c)
  attempts.requeueUndelivered(m)
end)

-- unconfirmed: the same, but the message was pushed. It is dead, as a retry could repeat work that succeeded.
operations.unconfirmed = leases.forHolder(function(m, o, c)
  misconfigure(m, o, c)
  queue.failed = queue.failed + 1
  state.finish(m, "dead", o.response or attempts.reasonOf(o))
end)
