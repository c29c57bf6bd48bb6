-- main makes one call: any number of operations on one queue, and then leases for its consumers.
-- ARGV[1] is the packed call, and the other arguments are payloads. The answer is the packed
-- reply, and then the payloads of the leases. record.Call and commit.reply have their fields.
--
-- A call is all or nothing. If an operation raises an error, the call starts again without it.
local MAX_FAILED_OPERATIONS = 16
local OFFER_WAIT_MS = 200 -- before a gateway that has left a sweep's offers to others calls again

local NO_QUEUE = { outcome = "no_queue" }
local NEEDS_NO_QUEUE = { declare = true, saveLimit = true, deleteLimit = true }

-- Most queues have the same rules, and no call changes them in place.
local packedRules, decodedRules

-- readQueue reports false if a gateway has locked the queue to check or repair it: see repair.lua.
local function readQueue()
  local packedState, packed, lock = unpack(store.call("HMGET", store.key("meta"), "state", "rules", "lock"))
  if lock and records.lock.fromValues(unpackValues(lock)).expiresAt > now then
    return false
  end
  queue, rules, storedState = nil, nil, packedState
  if packed then
    if packed ~= packedRules then
      decodedRules = encoding.decodeRules(packed)
      packedRules = packed
    end
    queue, rules = encoding.decode(records.queue, packedState), decodedRules
  end
  return true
end

local function keysNeeded()
  local counts = records.keyCounts
  return rules and ((rules.limits and counts.limited) or (rules.upgraded and counts.upgraded)) or counts.plain
end

-- loadRelated reads in one go what the operations will need besides their messages.
local function loadRelated(list, ids)
  local names = {}
  for i = 1, #list do
    local o = list[i]
    local m = o.id and messages:get(o.id)
    names[#names + 1] = (o.notes or (m and m[NOTES]) or EMPTY).group
  end
  groups.load(names)
  if queue.results > 0 then
    results.load(ids)
  end
end

local function runOperations(failures)
  local list, ids, payloadAt = call.operations, {}, 1
  for i = 1, #list do
    local o = list[i]
    ids[#ids + 1] = o.id
    if o.payloadAt then -- the gateway sends true, and the payloads in the same order
      payloadAt = payloadAt + 1
      o.payloadAt = payloadAt
    end
  end
  messages:load(ids)
  if rules and rules.upgraded then
    loadRelated(list, ids)
  end

  local given = {}
  for i = 1, #list do
    local o = list[i]
    blame = i
    if failures[i] then
      given[i] = { outcome = "failed", reason = failures[i] }
    elseif queue or NEEDS_NO_QUEUE[o.op] then
      given[i] = operations[o.op](o)
    else
      given[i] = NO_QUEUE
    end
  end
  blame = "data"
  return given
end

local function saveQueue()
  if min(state.leasable() - queue.grouped, queue.blocked, queue.delayed, queue.unacked, queue.dead, queue.done) < 0 then
    damaged("a count of messages is below zero")
  end
  if store.hasChanges() or encoding.encode(records.queue, queue) ~= storedState then
    trend.record()
    queue.writtenAt = now
    store.later("HSET", store.key("meta"), "state", encoding.encode(records.queue, queue))
  end
end

-- serveQueue is what follows the operations, if the queue exists.
local function serveQueue()
  if call.demands and rules.limits then
    limits.refresh()
  end
  if call.demands then
    leases.grant(call.demands)
  end
  if call.limits or rules.limits then
    limits.conclude()
  end
  if rules.upgraded then
    groups.save()
    results.trim()
  end
  state.indexNewlyReady()
  history.trim()
  saveQueue()
  reply.revision, reply.sweepAt = queue.revision, queue.sweepAt
  if call.leftOffers then
    reply.sweepAt = now + OFFER_WAIT_MS
  end
end

local function answerWith(packedReply, payloadIds)
  local answer = { packedReply }
  for i = 1, #payloadIds do
    answer[i + 1] = payloads.byId(payloadIds[i]) or ""
  end
  return answer
end

-- wakeOthers tells the other gateways of work that they could take, or of a sweep or a target that they should know of.
local function wakeOthers(sweepAtBefore, revisionBefore)
  local hasWork = queue ~= nil and call.mayHaveWork == true and state.leasable() > 0
  if hasWork or reply.sweepAt < sweepAtBefore or reply.revision ~= revisionBefore then
    local wakeUp = {
      sender = call.sender, queue = call.queue, revision = reply.revision,
      sweepInMs = reply.sweepAt - now, hasWork = hasWork,
    }
    store.later("PUBLISH", call.channel, encoding.packItem(records.wakeUp, wakeUp))
  end
  if reply.woken or reply.answered then
    local news = { sender = call.sender, queue = call.queue, woken = reply.woken, answered = reply.answered }
    store.later("PUBLISH", call.channel, pack(news))
  end
end

-- prepare does all of a call but its writes, and gives its answer.
local function prepare(failures)
  now = call.now or store.time()
  reply = { now = now, revision = 0, sweepAt = NEVER, results = EMPTY }

  local lastSequence = lastCall.sequence()
  if lastSequence > call.sequence then
    blame = "store"
    error("this call was overtaken by a later one")
  elseif lastSequence == call.sequence then
    local packed = lastCall.reply()
    return answerWith(packed, unpackValues(packed).payloadIds or EMPTY)
  end

  if not readQueue() then
    return { pack({ locked = true }) }
  end
  needKeys(keysNeeded())
  state.begin()
  call.editedGroups, call.runningByGroup = {}, {}

  local sweepAtBefore, revisionBefore = NEVER, 0
  if queue then
    clock.rewindIfSteppedBack()
    if call.unheard == lastSequence then
      leases.recall(unpackValues(lastCall.reply()))
    end
    if queue.sweepAt <= now then
      clock.sweep()
    end
    sweepAtBefore, revisionBefore = queue.sweepAt, queue.revision
  end

  reply.results = runOperations(failures)

  if queue then
    serveQueue()
  elseif call.limits then
    limits.conclude()
  end
  for name in pairs(call.woken or EMPTY) do
    reply.woken = reply.woken or {}
    table.insert(reply.woken, name)
  end
  if #KEYS > keysNeeded() then
    reply.keyCount = keysNeeded()
  end

  local packedReply = pack(reply)
  local answer = answerWith(packedReply, reply.payloadIds or EMPTY)
  store.prepare()
  -- Remembering this call also shuts out an unheard one that is still on its way.
  if call.sender and (store.hasChanges() or (queue and call.unheard)) then
    lastCall.remember(packedReply)
    wakeOthers(sweepAtBefore, revisionBefore)
  end
  return answer
end

local function main(keys, args, shared)
  KEYS, ARGV = keys, args
  local failures = {}
  for _ = 0, MAX_FAILED_OPERATIONS do
    call, blame = records.call.fromValues(unpackValues(args[1])), "data"
    store.begin(shared)
    local ok, answer = pcall(prepare, failures)
    if ok then
      store.commit()
      return answer
    elseif blame == "store" then
      error(answer, 0)
    elseif blame == "keys" then
      return { pack({ lacksKeys = true, keyCount = call.keyCount }) }
    elseif blame == "data" then
      return { pack({ damage = tostring(answer) }) }
    end
    failures[blame] = tostring(answer)
  end
  error("too many operations of one call have failed")
end

return main
