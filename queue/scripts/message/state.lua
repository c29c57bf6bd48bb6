-- A message is in one state, and has an entry (rank, serial, id) in that state's index.
-- Some ready messages are the exceptions: one that is blocked by its key is listed only by its line, and one
-- with a group or a priority by its group.

messages = store.hash("messages", encoding.decodeMessage, pack)

local indexes = {
  ready = store.index("ready"),
  delayed = store.index("delayed"),
  unacked = store.index("unacked"),
  dead = store.index("dead"),
}

-- A message that becomes ready is often leased in the same call. So it gets its entry only at the
-- call's end. Until then it is known by its serial, which is newer than any that the index has.
local newlyReady -- (message, serial) pairs
local indexedSerial

local function isNewlyReady(name, serial)
  return name == "ready" and serial > indexedSerial
end

-- stillReady gives the newly ready messages that have not moved on, in order.
local function stillReady()
  local found, count = {}, 0
  for i = 1, #newlyReady, 2 do
    local m, serial = newlyReady[i], newlyReady[i + 1]
    if m[STATE] == "ready" and m[SERIAL] == serial then
      count = count + 1
      found[count] = m
    end
  end
  return found
end

function state.begin()
  newlyReady, indexedSerial = {}, queue and queue.serial or 0
end

function state.indexNewlyReady()
  if #newlyReady > 0 then
    for _, m in ipairs(stillReady()) do
      indexes.ready:add(pack(m[RANK], m[SERIAL], m[ID]))
    end
    newlyReady = {}
  end
  indexedSerial = queue.serial
end

-- isGrouped is for a message that has notes.
function state.isGrouped(m)
  return m[NOTES].group ~= nil or (m[NOTES].priority or 0) ~= 0
end

local function canExpire(m)
  return m[NOTES].expiresAt and (m[STATE] == "ready" or m[STATE] == "delayed")
end

-- leave takes a message out of its state, if it has one.
function state.leave(m)
  local name = m[STATE]
  if not name then
    return
  end
  if m[NOTES] and canExpire(m) then
    expiry.unwatch(m)
  end
  if m[BLOCKED] and name == "ready" then
    queue.blocked = queue.blocked - 1
  elseif m[NOTES] and name == "ready" and state.isGrouped(m) then
    groups.remove(m)
  elseif not isNewlyReady(name, m[SERIAL]) then
    indexes[name]:remove(pack(m[RANK], m[SERIAL], m[ID]))
  end
  queue[name] = queue[name] - 1
  m[STATE] = false
end

-- move is the one way into a state. Without a serial, the message goes behind all others of its rank.
function state.move(m, name, rank, serial)
  if m[STATE] then
    state.leave(m)
  end
  serial = serial or nextSerial()
  m[STATE], m[RANK], m[SERIAL] = name, rank, serial
  if m[NOTES] and canExpire(m) then
    expiry.watch(m)
  end
  if m[BLOCKED] and name == "ready" then
    queue.blocked = queue.blocked + 1
  elseif m[NOTES] and name == "ready" and state.isGrouped(m) then
    groups.add(m)
  elseif isNewlyReady(name, serial) then
    local count = #newlyReady
    newlyReady[count + 1], newlyReady[count + 2] = m, serial
  else
    indexes[name]:add(pack(rank, serial, m[ID]))
  end
  queue[name] = queue[name] + 1
  messages:set(m[ID], m)
end

-- leasable counts the ready messages that no key blocks.
function state.leasable()
  return queue.ready - queue.blocked
end

-- available counts those of them that no limit on their group holds back.
function state.available()
  return state.leasable() - (queue.grouped > 0 and groups.limitedCount() or 0)
end

-- enqueue makes a message wait for its turn, which is not before `at`.
function state.enqueue(m, at)
  m[AVAILABLE_AT], m[UPDATED_AT] = at, now
  if at <= now and m[PLACE] == 0 and (m[KEY] ~= "" or debounce.applies(m)) then
    -- Earlier messages of its key may be due and still among the delayed. They must join first.
    if call.hasOverdue or rules.restoring then
      state.move(m, "delayed", now)
      return
    end
    line.join(m)
  end
  if m[NOTES] and m[NOTES].since and not m[BLOCKED] then
    at = max(at, debounce.flushAt(m))
  end
  if at > now then
    clock.sweepAt(at)
    state.move(m, "delayed", at)
  else
    call.mayHaveWork = true
    state.move(m, "ready", 0)
  end
end

-- resume enqueues a message that has been due. It stays so even if the clock has stepped back.
function state.resume(m)
  state.enqueue(m, min(m[AVAILABLE_AT], now))
end

-- messagesOf gives the messages that entries of a state's index name.
function state.messagesOf(name, entries)
  local ids, serials = {}, {}
  for i = 1, #entries do
    local _, serial, id = unpackValues(entries[i])
    ids[i], serials[i] = id, serial
  end
  messages:load(ids)
  local found = {}
  for i = 1, #ids do
    local m = messages:get(ids[i])
    if not m or m[STATE] ~= name or m[SERIAL] ~= serials[i] then
      damaged("the " .. name .. " index names a message that is not there")
    end
    found[i] = m
  end
  return found
end

-- first is for the states other than ready.
function state.first(name, limit)
  return state.messagesOf(name, indexes[name]:first(limit))
end

-- firstPlain gives the first entries of the ready index. It needs state.indexNewlyReady to have run.
function state.firstPlain(limit)
  return indexes.ready:first(limit)
end

-- nextReady gives up to that many messages, in the order that they are to be leased. The count is at most
-- state.available(). It also gives the groups that those leases would fill: see groups.next.
function state.nextReady(count)
  if count == 0 then
    return EMPTY, EMPTY -- an earlier search for a probe may have found every group limited
  elseif queue.grouped > 0 then
    return groups.next(count)
  end
  local new = stillReady()
  local indexed = min(count, state.leasable() - #new)
  local found = indexed > 0 and state.messagesOf("ready", indexes.ready:first(indexed)) or {}
  if #found ~= indexed then
    damaged("the ready index has fewer messages than its count")
  end
  for i = 1, count - indexed do
    found[indexed + i] = new[i]
  end
  return found, EMPTY
end

function state.upTo(name, lastRank, limit)
  return state.messagesOf(name, indexes[name]:upTo(lastRank, limit))
end

function state.firstRank(name)
  local entry = indexes[name]:first(1)[1]
  if (entry ~= nil) ~= (queue[name] > 0) then
    damaged("the " .. name .. " index does not agree with its count")
  end
  return entry and (unpackValues(entry)) or NEVER
end

-- receipt is the result of an operation on a message: its outcome, and where the message now is.
function state.receipt(outcome, m, rank)
  return {
    outcome = outcome, state = m[STATE], rank = rank or m[RANK],
    availableAt = m[AVAILABLE_AT], createdAt = m[CREATED_AT], deliveries = m[DELIVERIES],
  }
end
