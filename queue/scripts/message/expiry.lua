-- A message that is still waiting at its `expiresAt` goes dead, whether it waits for its first attempt or for
-- a retry. It has an entry in the index only while it waits, so one that is running is left to finish.
local REASON = "It expired before it could be delivered."

local order = store.index("expiries") -- (time, id)

-- start sets the expiry of a message that falls due at a time, unless that was given as an instant.
-- The message must have left its state.
function expiry.start(m, dueAt)
  local own = notes(m)
  if not own.expireAfterMs and not own.expiresAt and (rules.expireAfterMs or 0) > 0 then
    setNote(m, "expireAfterMs", rules.expireAfterMs)
    setNote(m, "inheritsExpiry", true)
  end
  local afterMs = notes(m).expireAfterMs or 0
  if afterMs > 0 then
    setNote(m, "expiresAt", max(dueAt, now) + afterMs)
  end
end

-- restart is for a replay. An instant that has passed would only make the message dead again,
-- and the queue's setting may have changed.
function expiry.restart(m)
  local own = notes(m)
  if own.inheritsExpiry then
    own.expiresAt, own.expireAfterMs, own.inheritsExpiry = nil, nil, nil
  elseif own.expiresAt and own.expiresAt <= now then
    own.expiresAt = nil
  end
  expiry.start(m, now)
end

-- comesFirst reports whether a message with these notes would expire before it fell due.
function expiry.comesFirst(own, dueAt)
  return own.expiresAt ~= nil and not own.expireAfterMs and dueAt > now and dueAt >= own.expiresAt
end

function expiry.watch(m)
  order:add(pack(m[NOTES].expiresAt, m[ID]))
  clock.sweepAt(m[NOTES].expiresAt)
end

function expiry.unwatch(m)
  order:remove(pack(m[NOTES].expiresAt, m[ID]))
end

function expiry.hasPassed(m)
  return (notes(m).expiresAt or NEVER) <= now
end

function expiry.giveUp(m)
  queue.expired = queue.expired + 1
  attempts.logWithoutLease(m, "too_late", REASON)
  state.finish(m, "dead", REASON)
end

function expiry.sweep()
  local ids = {}
  for i, entry in ipairs(order:upTo(now, STEP)) do
    local _, id = unpackValues(entry)
    ids[i] = id
  end
  messages:load(ids)
  for _, id in ipairs(ids) do
    local m = messages:need(id)
    if not expiry.hasPassed(m) or (m[STATE] ~= "ready" and m[STATE] ~= "delayed") then
      damaged("the expiries name a message that is not waiting to expire")
    end
    expiry.giveUp(m)
  end
  clock.sweepAt(order:firstRank())
end
