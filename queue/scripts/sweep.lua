-- sweep: does what time has made necessary. It runs at the start of any call that
-- finds meta.dueAt reached, and leaves there when it must run next.

local function promote()
  for _, m in ipairs(loadEntries(indexes.delayed:upTo(now, STEP))) do
    -- Debounce may have displaced or postponed it since it was read.
    if m[STATE] == "delayed" and m[RANK] <= now then enqueue(m, m[AVAILABLE]) end
  end
  local first = indexes.delayed:firstRank()
  due(first)
  return first <= now
end

local function expire(m)
  if m[RENEWED] then return lose(m) end
  local c, retryIn = consumers:get(m[CONSUMER]), notes(m).retryIn
  if notes(m).later and c.revision then target.lapsed(c) end
  endLease(m, "expired", 0, "")
  spend(m, retryIn and now + retryIn or m[AVAILABLE], "its lease expired")
end

local function reap()
  if now >= meta.graceUntil then
    for _, m in ipairs(loadEntries(indexes.unacked:upTo(now, STEP))) do expire(m) end
  end
  local deadline = indexes.unacked:firstRank()
  if deadline < NEVER then watchDeadline(max(deadline, meta.graceUntil)) end
end

function op.sweep()
  -- Nobody came on time, so holders may not have been able to renew.
  if meta.unacked > 0 and now - meta.dueAt > PULSE then meta.graceUntil = now + GRACE end
  meta.dueAt = NEVER

  news.overdue = rules.restoring or promote()
  reap()
  history.sweep()
  dedupe.sweep()
  roster.sweep()

  local nextRun = timetable:firstRank()
  if nextRun <= now or events:firstRank() < NEVER then offerChores() end
  if nextRun > now then due(nextRun) end
end
