-- The names that all files share, besides those of records.lua. Every other file keeps its locals to itself.
-- luacheck: ignore 211 221 231 241 (other files set and use them)

local pack, unpackValues = cmsgpack.pack, cmsgpack.unpack
local min, max = math.min, math.max

local NEVER = 9007199254740991 -- the largest whole number that Lua holds exactly
local STEP = 500 -- the most that one sweep does of each kind of work
local EMPTY = {} -- read, never written

-- Redis defines the whole script anew for each command. So the files that only an upgraded queue needs are
-- wrapped in a call to defer, and are defined when something that they may define is found missing.
local deferred = {}

local function defer(defineFile)
  deferred[#deferred + 1] = defineFile
end

local DEFINED_ON_USE = {
  __index = function(module, name)
    local files = deferred
    deferred = EMPTY
    for i = 1, #files do
      files[i]()
    end
    return rawget(module, name)
  end,
}

local function onUse()
  return setmetatable({}, DEFINED_ON_USE)
end

-- The modules. Most get their functions from the file of their name.
local encoding, store, clock, trend, outbox = {}, {}, {}, {}, {}
local state, payloads, line, debounce, dedupe, history = {}, {}, {}, {}, {}, {}
local upsert, restore, attempts, leases, consumers, rate = {}, {}, {}, {}, {}, {}
local health, schedules, lastCall, rows = {}, {}, {}, {}
local runs, unanswered, probes, settings, expiry = {}, {}, {}, {}, {}
local groups, results, jobs = onUse(), onUse(), onUse()
local limits, places, groupPlaces, limitRate, misses = onUse(), onUse(), onUse(), onUse(), onUse()

-- What a caller can ask for, by name. Each takes the operation's fields, and gives a result.
local operations = onUse()

-- The queue's settings and trends, and its messages by id.
local meta, messages

-- The rest belongs to the call that is running.
local KEYS, ARGV
local call -- what the gateway sent
local reply -- what it will get back
local now -- in epoch milliseconds
local queue -- the queue's counts and clocks; nil if there is no such queue
local storedState -- the same, packed, as the call found them
local rules -- its settings

-- What an error would mean at this moment: "store", "data", "keys", or the position of an operation.
local blame

-- damaged ends the call, because what is stored does not agree with itself.
local function damaged(what)
  blame = "data"
  error(what, 2)
end

-- needKeys has the gateway send the call again if it has brought too few keys. Most queues need only the first ones.
local function needKeys(count)
  if #KEYS < count then
    call.keyCount = count
    blame = "keys"
    error("this call needs more keys")
  end
end

-- wake asks the gateways to call a queue. The call's own needs that only once its grant is past.
local function wake(name)
  if name ~= call.queue or call.hasGranted then
    call.woken = call.woken or {}
    call.woken[name] = true
  end
end

local function copyOf(value)
  return (unpackValues(pack(value)))
end

-- notes gives the fields that most messages lack.
local function notes(m)
  return m[NOTES] or EMPTY
end

local function setNote(m, name, value)
  if m[NOTES] then
    m[NOTES][name] = value
  elseif value ~= nil then
    m[NOTES] = { [name] = value }
  end
end

-- nextSerial gives a number that orders everything that happens in the queue.
local function nextSerial()
  local serial = queue.serial + 1
  queue.serial = serial
  return serial
end
