-- Redis does not roll back. So a call keeps its changes in memory, in the collections of
-- hash.lua and index.lua, and writes them only when nothing else is left that can fail.
local MAX_ARGUMENTS = 4000 -- Lua's stack holds 8,000 values

local opened, changed = {}, {} -- the collections that this call has read, and those that it has changed
local commands = {}
local shared -- by the calls that the store makes in one go

-- closeAll gives an empty list. Emptying the old one would not do: gopher-lua searches all its room for its length.
local function closeAll(collections)
  for i = 1, #collections do
    collections[i]:close()
  end
  return {}
end

-- begin forgets all that the call before has read and changed.
function store.begin(sharedTable)
  opened, changed, commands = closeAll(opened), closeAll(changed), {}
  shared = sharedTable
end

function store.opened(collection)
  opened[#opened + 1] = collection
end

function store.changed(collection)
  changed[#changed + 1] = collection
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
    elseif not refused and not storedState then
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

-- later adds a command to those that commit runs.
function store.later(...)
  local command = { ... }
  commands[#commands + 1] = command
  return command
end

-- extend appends one argument or two to a command, or else begins one with them. It gives the command.
function store.extend(command, name, key, first, second)
  if not command then
    command = { name, key, first, second }
    commands[#commands + 1] = command
  else
    local count = #command
    command[count + 1] = first
    if second then
      command[count + 2] = second
    end
  end
  return command
end

-- drop deletes every key of the queue but this gateway's memory of its last call. Changes to limits stand.
function store.drop()
  for i = #changed, 1, -1 do
    if changed[i].keyPosition <= records.keyCounts.upgraded then
      table.remove(changed, i):close()
    end
  end
  local unlink = store.later("UNLINK")
  for position = 1, min(#KEYS, records.keyCounts.upgraded) do
    if position ~= records.keyPositions.senders then
      unlink[#unlink + 1] = KEYS[position]
    end
  end
end

function store.hasChanges()
  return #changed > 0 or #commands > 0
end

-- prepare encodes the changes. Commands that are added after it run after them.
function store.prepare()
  for i = 1, #changed do
    changed[i]:prepare()
  end
  if store.hasChanges() then
    store.isFull()
  end
end

function store.commit()
  -- After a delete Redis lets a script write, so that a full store can drain.
  if #commands > 0 and shared.full then
    redis.call("HDEL", store.key("meta"), "")
  end
  for i = 1, #commands do
    local command = commands[i]
    local name, key = command[1], command[2]
    for first = 3, #command, MAX_ARGUMENTS do
      redis.call(name, key, unpack(command, first, min(first + MAX_ARGUMENTS - 1, #command)))
    end
  end
end
