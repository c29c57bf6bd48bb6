-- A message is an array, which both interpreters build much faster than a map.
local ID, STATE = 1, 2
local RANK, SERIAL = 3, 4 -- its position in its state's index. RANK is when it falls due, expires, died or was done.
local KEY, PLACE, BEHIND = 5, 6, 7 -- PLACE is 0 until it joins its key's line
local EDITION, SIZE = 8, 9 -- names its payload; new data or a replay is a new edition
local CREATED, UPDATED, AVAILABLE, FIRST_LEASED = 10, 11, 12, 13
local DELIVERIES, SPENT = 14, 15
local TOKEN, CONSUMER, RENEWED = 16, 17, 18 -- its last lease, which began at UPDATED
local LOG = 19 -- packed attempts, oldest first
local NOTES = 20 -- a map of what most messages lack, or false

local function notes(m) return m[NOTES] or NONE end

local function note(m, name, value)
  if value ~= nil and not m[NOTES] then m[NOTES] = {} end
  if m[NOTES] then m[NOTES][name] = value end
end

local function nextSerial()
  local serial = meta.serial + 1
  meta.serial = serial
  return serial
end

-- due asks for a sweep at the given time.
local function due(at)
  if at < meta.dueAt then meta.dueAt = max(at, now) end
end

-- Near a deadline the queue is swept every PULSE, so a sweep that comes later
-- than that proves an outage.
local function watchDeadline(deadline)
  if meta.dueAt > now + PULSE or meta.dueAt > deadline then due(min(deadline, max(deadline - WATCH, now + PULSE))) end
end

-- A message that becomes ready is often leased in the same call. So those with a serial
-- above indexedUpTo wait here, as (message, serial) pairs, and may never enter the index.
local arrivals, indexedUpTo

local function stillReady()
  local found = {}
  for i = 1, #arrivals, 2 do
    local m = arrivals[i]
    if m[STATE] == "ready" and m[SERIAL] == arrivals[i + 1] then found[#found + 1] = m end
  end
  return found
end

local function indexArrivals()
  for _, m in ipairs(stillReady()) do indexes.ready:add(pack(0, m[SERIAL], m[ID])) end
  arrivals, indexedUpTo = {}, meta.serial
end

-- lift takes a message out of its state.
local function lift(m)
  local state = m[STATE]
  if not state then return end
  if m[BEHIND] and state == "ready" then
    meta.blocked = meta.blocked - 1
  elseif state ~= "ready" or m[SERIAL] <= indexedUpTo then
    indexes[state]:remove(pack(m[RANK], m[SERIAL], m[ID]))
  end
  meta[state] = meta[state] - 1
  m[STATE] = false
end

-- move is the one way into a state. The message goes behind all others of its rank.
local function move(m, state, rank)
  if m[STATE] then lift(m) end
  local id, serial = m[ID], nextSerial()
  m[STATE], m[RANK], m[SERIAL] = state, rank, serial
  if m[BEHIND] and state == "ready" then
    meta.blocked = meta.blocked + 1
  elseif state == "ready" and serial > indexedUpTo then
    local count = #arrivals
    arrivals[count + 1], arrivals[count + 2] = m, serial
  else
    indexes[state]:add(pack(rank, serial, id))
  end
  meta[state] = meta[state] + 1
  messages:set(id, m)
end

local function leasable() return meta.ready - meta.blocked end

-- enqueue makes a message wait for its turn, which is not before `at`.
local function enqueue(m, at)
  m[AVAILABLE], m[UPDATED] = at, now
  if at <= now and m[PLACE] == 0 and (m[KEY] ~= "" or (rules.quietMs > 0 and debounce.gathers(m))) then
    -- Earlier messages of its key may be among the overdue, and must join first.
    if news.overdue or rules.restoring then return move(m, "delayed", now) end
    line.join(m)
  end
  if m[NOTES] and m[NOTES].since and not m[BEHIND] then at = max(at, debounce.flushAt(m)) end
  if at > now then
    due(at)
    return move(m, "delayed", at)
  end
  news.stirred = true
  move(m, "ready", 0)
end

-- withdraw takes a message out of the queue and leaves its payload to the caller.
local function withdraw(m)
  if m[STATE] then lift(m) end
  if m[PLACE] > 0 then line.leave(m) end
  messages:set(m[ID], false)
end

local argumentOf -- edition -> its payload's position in ARGV, if it came with this call

local function setPayload(m, payload, form)
  if m[EDITION] ~= "" then payloads:remove(m[EDITION]) end
  m[EDITION], m[SIZE] = mint(), #payload
  payloads:put(m[EDITION], payload)
  if payload == ARGV[argument] then argumentOf[m[EDITION]] = argument end
  if form or m[NOTES] then
    note(m, "form", form)
    note(m, "webhookId", nil)
  end
end

local function newMessage(id, key)
  return { id, false, 0, 0, key, 0, false, "", 0, now, now, now, 0, 0, 0, "", "", false, "", false }
end

-- The commonest receipts have short forms: see publish.lua and ack.lua.
local function receipt(word, m, state)
  if not m then return { word, "", 0, 0, 0, 0 } end
  return { word, state or m[STATE], m[RANK], m[AVAILABLE], m[CREATED], m[DELIVERIES] }
end

-- attach adds a payload to the reply, and gives its position there. One that came with
-- this call is not sent back: its position in ARGV is given, negated.
local attached, enclosed -- editions, and the payloads of those that have been read
local function attach(edition)
  if argumentOf[edition] then return -argumentOf[edition] end
  attached[#attached + 1] = edition
  return #attached
end

-- enclose reads what has been attached, before another operation can remove it.
local function enclose()
  local count = #enclosed
  if count == #attached then return end
  for i, payload in ipairs(payloads:getAll({ unpack(attached, count + 1) })) do enclosed[count + i] = payload or "" end
end

local function idsOf(entries)
  local ids = {}
  for i = 1, #entries do
    local _, _, id = unpacked(entries[i])
    ids[i] = id
  end
  return ids
end

-- loadEntries gives the messages named by entries of an index.
local function loadEntries(entries)
  local found = idsOf(entries)
  messages:load(found)
  for i, id in ipairs(found) do found[i] = messages:get(id) end
  return found
end
