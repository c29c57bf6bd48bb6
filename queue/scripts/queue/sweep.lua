-- The sweep does what time has made necessary. It runs at the start of any call that finds
-- queue.sweepAt reached, and each of its steps says when it must run next.

local function promoteDelayed()
  for _, m in ipairs(state.upTo("delayed", now, STEP)) do
    -- Debounce may have displaced or postponed it since it was read.
    if m[STATE] == "delayed" and m[RANK] <= now then
      state.enqueue(m, m[AVAILABLE_AT])
    end
  end
  local nextDue = state.firstRank("delayed")
  clock.sweepAt(nextDue)
  return nextDue <= now
end

local function expireLeases()
  if now >= queue.graceUntil then
    for _, m in ipairs(state.upTo("unacked", now, STEP)) do
      leases.expire(m)
    end
  end
  local deadline = state.firstRank("unacked")
  if deadline < NEVER then
    clock.watch(max(deadline, queue.graceUntil))
  end
end

function clock.sweep()
  -- Nobody came on time, so holders may not have been able to renew.
  if queue.unacked > 0 and now - queue.sweepAt > call.heartbeatMs then
    queue.graceUntil = now + math.floor(call.renewedLeaseMs / 2)
  end
  queue.sweepAt = NEVER

  call.hasOverdue = rules.restoring or promoteDelayed()
  expireLeases()
  if rules.upgraded then
    if not rules.restoring then -- a job gets its earlier counts last, and must not take these deaths for those
      expiry.sweep()
    end
    groups.sweep()
    results.sweep()
    jobs.sweep()
  end
  history.sweep()
  dedupe.sweep()
  consumers.sweep()
  schedules.sweep()
  outbox.sweep()
end
