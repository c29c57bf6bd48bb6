-- Redis does not roll back. So a call keeps its changes in memory, in the collections of
-- hash.lua and index.lua, and writes them only when nothing else is left that can fail.
local MAX_ARGUMENTS = 4000 -- Lua's stack holds 8,000 values

local opened = {} -- the collections that this call has used
local shared -- by the calls that the store makes in one go
local dropped, commands

function store.begin(sharedTable)
  store.discard()
  shared, dropped, commands = sharedTable, false, {}
end

-- discard forgets all that the call has read and changed.
function store.discard()
  for i = 1, #opened do
    opened[i]:close()
  end
  opened = {}
end

function store.opened(collection)
  opened[#opened + 1] = collection
end

function store.key(name)
  return KEYS[records.keyPositions[name]]
end

-- call runs a command now. An error in it is the store's, and no operation's.
function store.call(...)
  local before = blame
  blame = "store"
  local answer = redis.call(...)
  blame = before
  return answer
end

-- time is read once for the calls that go together.
function store.time()
  if not shared.time then
    local seconds, microseconds = unpack(store.call("TIME"))
    shared.time = seconds * 1000 + math.floor(microseconds / 1000)
  end
  return shared.time
end

-- At maxmemory Redis judges only the first write of a script. Setting a field that is
-- already set changes nothing, but is refused when there is no room.
function store.isFull()
  if shared.full == nil then
    local key = store.key("meta")
    local answer = redis.pcall("HSETNX", key, "state", "")
    local refused = type(answer) == "table"
    if refused and not string.find(answer.err, "OOM", 1, true) then
      store.call("HSETNX", key, "state", "") -- raises the error in the server's own way
    elseif not refused and not meta:get("state") then
      store.call("HDEL", key, "state") -- the queue does not exist, so the field was not set
    end
    shared.full = refused
  end
  return shared.full
end

-- wasFull is isFull for a call that may have no reason to ask.
function store.wasFull()
  return shared.full == true
end

-- drop deletes every key of the queue but this gateway's memory of its last reply.
function store.drop()
  store.discard()
  dropped = true
  local keys = {}
  for name, position in pairs(records.keyPositions) do
    if name ~= "senders" then
      keys[#keys + 1] = KEYS[position]
    end
  end
  store.later("UNLINK", table.remove(keys), keys)
end

function store.hasChanges()
  for i = 1, #opened do
    if opened[i].dirty then
      return true
    end
  end
  return dropped
end

-- later adds a command to those that commit runs.
function store.later(name, key, arguments)
  if #arguments > 0 then
    commands[#commands + 1] = { name, key, arguments }
  end
end

-- prepare encodes the changes. Commands that are added after it run after them.
function store.prepare()
  for i = 1, #opened do
    if opened[i].dirty then
      opened[i]:prepare()
    end
  end
  if #commands > 0 then
    store.isFull()
  end
end

function store.commit()
  -- After a delete Redis lets a script write, so that a full store can drain.
  if #commands > 0 and shared.full then
    redis.call("HDEL", store.key("meta"), "")
  end
  for i = 1, #commands do
    local name, key, arguments = unpack(commands[i])
    for first = 1, #arguments, MAX_ARGUMENTS do
      redis.call(name, key, unpack(arguments, first, min(first + MAX_ARGUMENTS - 1, #arguments)))
    end
  end
end
