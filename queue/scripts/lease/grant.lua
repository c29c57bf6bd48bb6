-- grant: ready -> unacked. It is the last step of a call, so it finds the messages and the free
-- slots that the operations have brought. Consumers get one message each in turn, in the order given.
--
-- A demand is {consumerId, count, cap, renewed, leaseMs, listMs, revision, timeoutMs}. A lease that is not
-- `renewed` lasts leaseMs, or else the queue's visibility timeout. listMs lists the consumer for
-- that long. A target names the revision that its gateway knows, and now and then
-- the longest that its runs last.
local MAX_LEASES = 1000 -- in one call

local function queueRoom()
  if rules.paused then
    return 0
  end
  return min(state.available(), rules.maxHeld - queue.unacked, MAX_LEASES)
end

-- A taker is a demand that is being served. Several may share one consumer, and its cap.
local function newTaker(position, demand, c)
  local cap = c.cap or demand.cap or 0
  return {
    position = position, consumer = c, granted = {},
    wanted = c.revision and min(demand.count, health.room(c)) or demand.count,
    cap = cap > 0 and cap or NEVER,
    lengthMs = not demand.renewed and (demand.leaseMs or rules.visibilityMs),
  }
end

local function roomOf(taker)
  local wanted, free = taker.wanted, taker.cap - taker.consumer.held
  return wanted < free and wanted or free
end

local function loadConsumers(demands, count)
  local ids = {}
  for i = 1, min(#demands, count) do
    ids[i] = demands[i].consumerId
  end
  consumers.load(ids)
end

-- takersOf gives the demands that have room. Once there are as many as messages, the rest would get none.
local function takersOf(demands, messageCount)
  loadConsumers(demands, messageCount)
  local takers, byId = {}, {}
  for position, demand in ipairs(demands) do
    local id, mayTake = demand.consumerId, #takers < messageCount
    local c = (mayTake or demand.listMs or demand.timeoutMs) and (byId[id] or consumers.named(id))
    if c and c.revision ~= demand.revision then
      table.insert(reply.grants, { demand = position, refused = true })
    elseif c then
      byId[id] = c
      if demand.listMs then
        consumers.list(c, demand.cap or 0, now + demand.listMs)
      end
      if demand.timeoutMs and demand.timeoutMs ~= c.timeoutMs then
        c.timeoutMs = demand.timeoutMs
        consumers.save(c)
      end
      local taker = mayTake and newTaker(position, demand, c)
      if taker and roomOf(taker) > 0 then
        takers[#takers + 1] = taker
      end
    end
  end
  return takers
end

-- withinByteLimit cuts the messages short where their payloads would be more than the gateway
-- has room for. It reads those that did not come with the call.
local function withinByteLimit(ready)
  local payloadIds, bytes = {}, 0
  for i = 1, #ready do
    local m = ready[i]
    if not payloads.cameWithCall(m) then
      bytes = bytes + m[SIZE]
      if bytes > call.maxLeasedBytes then
        call.cutShort, reply.neededBytes = true, m[SIZE]
        ready = { unpack(ready, 1, i - 1) }
        break
      end
      payloadIds[#payloadIds + 1] = m[PAYLOAD_ID]
    end
  end
  payloads.load(payloadIds)
  return ready
end

local function leaseTo(taker, m)
  local c, granted = taker.consumer, taker.granted
  m[DELIVERIES] = m[DELIVERIES] + 1
  if m[FIRST_LEASED_AT] == 0 then
    m[FIRST_LEASED_AT] = now
  end
  leases.begin(m, c, call.nonce, taker.lengthMs) -- a call leases a message once, so its nonce serves as a token
  if rules.limits then
    limits.noteLease(m)
  end
  if c.down then
    c.probe = m[ID]
  end
  taker.wanted = taker.wanted - 1
  granted[#granted + 1] = messages:final(m[ID])
end

-- leaseInTurn gives the messages to the takers, and says how many it leased.
local function leaseInTurn(ready, takers)
  local open, turn = { unpack(takers) }, 1
  local leased, merged, mergedBytes = 0, 0, 0
  for i = 1, #ready do
    while open[turn] and roomOf(open[turn]) <= 0 do
      table.remove(open, turn)
      turn = open[turn] and turn or 1
    end
    if #open == 0 then
      break
    end
    if merged >= MAX_LEASES or mergedBytes >= call.maxLeasedBytes then
      call.cutShort = true
      break
    end

    local m = ready[i]
    local gatewayHasPayload = payloads.cameWithCall(m)
    if m[NOTES] and expiry.hasPassed(m) then
      expiry.giveUp(m) -- the sweep has more of them than one call takes
      call.cutShort = true
    elseif gatewayHasPayload or payloads.of(m) then
      if m[NOTES] and m[NOTES].since then
        merged = merged + debounce.seal(m)
        mergedBytes = mergedBytes + m[SIZE]
        gatewayHasPayload = payloads.cameWithCall(m)
      end
      if not gatewayHasPayload then
        table.insert(reply.payloadIds, m[PAYLOAD_ID])
      end
      leaseTo(open[turn], m)
      leased = leased + 1
      turn = turn % #open + 1
    else
      attempts.giveUpUnreadable(m)
      call.cutShort = true
    end
  end
  return leased
end

local function recordGrants(takers, leased)
  queue.delivered = queue.delivered + leased
  if rules.rateLimit > 0 then
    rate.use(rate.ofQueue(), leased)
  end
  for _, taker in ipairs(takers) do
    local c = taker.consumer
    if #taker.granted > 0 then
      if c.revision and c.rateLimit > 0 then
        rate.use(rate.ofTarget(c), #taker.granted)
      end
      consumers.save(c)
      table.insert(reply.grants, { demand = taker.position, messages = taker.granted })
    elseif call.cutShort then
      table.insert(reply.grants, { demand = taker.position, postponed = true })
    end
  end
end

local function nextMessages(count)
  if call.probe then
    clock.askAgainAt(now) -- for the other consumers
    return { call.probe }
  end
  local ready, fullGroups = state.nextReady(count)
  for _, group in ipairs(fullGroups) do
    groupPlaces.await(group.name, group.limitName)
  end
  return ready
end

local function anyToStore(demands)
  for i = 1, #demands do
    if demands[i].listMs or demands[i].timeoutMs then
      return true
    end
  end
  return false
end

function leases.grant(demands)
  local room = queueRoom()
  if room <= 0 and not anyToStore(demands) then
    return
  end
  reply.grants, reply.payloadIds = {}, {}
  local takers = takersOf(demands, room)
  if #takers == 0 then
    return
  end

  local wanted = 0
  for _, taker in ipairs(takers) do
    wanted = wanted + roomOf(taker)
  end
  local allowed = min(room, wanted, rules.rateLimit > 0 and rate.room(rate.ofQueue()) or NEVER)
  if allowed > 0 and rules.limits then
    allowed = limits.claim(allowed)
  end
  if allowed <= 0 then
    return
  end

  local ready = nextMessages(allowed)
  local leased = leaseInTurn(withinByteLimit(ready), takers)
  recordGrants(takers, leased)
  -- Demands that share a consumer may have filled its cap, and left messages for those that were passed over.
  local passedOver = #takers >= room and leased < #ready
  if call.cutShort or passedOver or leased == MAX_LEASES then
    clock.askAgainAt(now)
  end
end

-- recall takes back the leases of a reply that its gateway never got. Nobody holds them,
-- and they would fill their consumers' caps until they expired.
function leases.recall(lostReply)
  for _, grant in ipairs(lostReply.grants or EMPTY) do
    for _, packed in ipairs(grant.messages or EMPTY) do
      local leased = encoding.decodeMessage(packed)
      local m = messages:get(leased[ID])
      if not leases.refusal(m, leased[TOKEN]) then
        leases.settle(m, { verdict = "release", response = "The gateway never heard of this lease." })
        attempts.requeueUndelivered(m)
      end
    end
  end
end
