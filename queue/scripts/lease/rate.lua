-- A rate limit is a log of the leases granted in the last window, so that no window of that
-- length, wherever it starts, holds more than the limit. The queue may have one, and so may
-- each target. A limiter is {log, limit, perMs, owner}; its owner stores rateUsed and rateFreeAt.
local logOf = store.indexGroup("rate") -- for each target, and "" for the queue: (time, serial, leases)

function rate.ofQueue()
  return { log = logOf(""), limit = rules.rateLimit, perMs = rules.ratePerMs, owner = queue }
end

function rate.ofTarget(c)
  return { log = logOf(c.id), limit = c.rateLimit, perMs = c.ratePerMs, owner = c }
end

local function forget(limiter, entries)
  for _, entry in ipairs(entries) do
    local _, _, count = unpackValues(entry)
    limiter.log:remove(entry)
    limiter.owner.rateUsed = limiter.owner.rateUsed - count
  end
end

-- noteWhenFree records when the limit allows another lease, or 0 if it does now.
local function noteWhenFree(limiter)
  local owner = limiter.owner
  owner.rateFreeAt = 0
  if owner.rateUsed < limiter.limit then
    return
  end
  local oldest = limiter.log:firstRank()
  if oldest == NEVER then
    damaged("a rate limit is used up, and its log is empty")
  end
  owner.rateFreeAt = oldest + limiter.perMs + 1
  clock.askAgainAt(owner.rateFreeAt)
end

-- room says how many leases the limit allows now.
function rate.room(limiter)
  forget(limiter, limiter.log:upTo(now - limiter.perMs - 1, STEP))
  noteWhenFree(limiter)
  return limiter.limit - limiter.owner.rateUsed
end

function rate.use(limiter, count)
  if count > 0 then
    limiter.log:add(pack(now, nextSerial(), count))
    limiter.owner.rateUsed = limiter.owner.rateUsed + count
    noteWhenFree(limiter)
  end
end

-- clear is for a target, whose limit is small enough to forget in one go.
function rate.clear(limiter)
  if limiter.owner.rateUsed > 0 then
    forget(limiter, limiter.log:first(limiter.owner.rateUsed))
  end
end

-- rewind moves the oldest entries back with the clock.
function rate.rewind(limiter, step, limit)
  limiter.owner.rateFreeAt = 0
  for _, entry in ipairs(limiter.log:first(limit)) do
    local at, serial, count = unpackValues(entry)
    limiter.log:remove(entry)
    limiter.log:add(pack(max(0, at - step), serial, count))
  end
end
