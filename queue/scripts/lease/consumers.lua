-- A consumer's record counts its leases. It lasts while the consumer holds one or is listed.
-- Listed consumers are those that the queue shows, and only they have a stored cap.
-- A target is a consumer with a revision, and is listed until it is deleted.
local MAX_TARGETS = 100

-- A target's record begins as any consumer's does.
local function decode(packed)
  return encoding.decode(records.target, packed)
end

local function encode(c)
  return encoding.encode(c.revision and records.target or records.consumer, c)
end

local stored = store.hash("consumers", decode, encode) -- id -> consumer or target
local listings = store.index("roster") -- (listed until, id)

consumers.MAX_TARGETS = MAX_TARGETS

function consumers.load(ids)
  stored:load(ids)
end

-- named gives a consumer's record, or a new one.
function consumers.named(id)
  return stored:get(id) or { id = id, held = 0, cap = false, listedUntil = false }
end

function consumers.holderOf(m)
  return stored:need(m[CONSUMER_ID])
end

function consumers.save(c)
  stored:set(c.id, (c.held > 0 or c.listedUntil) and c)
end

-- list shows a consumer until the given time. False takes it off the list.
function consumers.list(c, cap, listedUntil)
  if c.listedUntil then
    listings:remove(pack(c.listedUntil, c.id))
  end
  if listedUntil then
    listings:add(pack(listedUntil, c.id))
    clock.sweepAt(listedUntil)
  end
  c.cap, c.listedUntil = cap, listedUntil
  consumers.save(c)
end

-- targets gives the stored targets, which are at the end of the list.
function consumers.targets()
  local from = "[" .. pack(NEVER)
  local targets = {}
  for i, entry in ipairs(store.call("ZRANGE", store.key("roster"), from, "+", "BYLEX", "LIMIT", "0", MAX_TARGETS)) do
    local _, id = unpackValues(entry)
    targets[i] = stored:need(id)
  end
  return targets
end

function consumers.sweep()
  for _, entry in ipairs(listings:upTo(now, STEP)) do
    local listedUntil, id = unpackValues(entry)
    local c = stored:need(id)
    if c.listedUntil ~= listedUntil then
      damaged("a consumer is listed under the wrong time")
    end
    consumers.list(c, false, false)
  end
  clock.sweepAt(listings:firstRank())
end

-- dismiss {consumerId}: takes a consumer that is not a target off the list. The result has `held`.
function operations.dismiss(o)
  local c = stored:get(o.consumerId)
  if not c or c.revision then
    return { outcome = "ok", held = 0 }
  end
  consumers.list(c, false, false)
  return { outcome = "ok", held = c.held }
end
