-- Ids that still count as present after their message has ended.
local seen = store.hash("seen", unpackValues, pack) -- id -> when it stops counting as present
local seenOrder = store.index("seen-order") -- (that time, id)

-- `has` reads the exact time, so ids can be forgotten a little late, and many at once.
local FORGET_SLACK_MS = 2000

function dedupe.has(id)
  return (seen:get(id) or 0) > now
end

local function setExpiry(id, expiry)
  local oldExpiry = seen:get(id)
  if oldExpiry then
    seenOrder:remove(pack(oldExpiry, id))
  else
    queue.seen = queue.seen + 1
  end
  seen:set(id, expiry)
  seenOrder:add(pack(expiry, id))
  clock.sweepAt(expiry + FORGET_SLACK_MS)
end

function dedupe.remember(id, ms)
  if (seen:get(id) or 0) < now + ms then
    setExpiry(id, now + ms)
  end
end

-- forgetSooner {ids, ms}: these ids count as present for no longer than that.
function operations.forgetSooner(o)
  seen:load(o.ids)
  for _, id in ipairs(o.ids) do
    if (seen:get(id) or 0) > now + o.ms then
      setExpiry(id, now + o.ms)
    end
  end
  return { outcome = "ok" }
end

function dedupe.sweep()
  if queue.seen == 0 then
    return
  end
  for _, entry in ipairs(seenOrder:upTo(now, STEP)) do
    local _, id = unpackValues(entry)
    seenOrder:remove(entry)
    seen:set(id, false)
    queue.seen = queue.seen - 1
  end
  clock.sweepAt(seenOrder:firstRank() + FORGET_SLACK_MS)
end
