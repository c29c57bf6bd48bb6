-- The result of a message that keeps one: how it ended, and the answer that ended it. An answer is the `answer` note
-- of its message while that attempt lasts, and passes to the result when the message ends. Its body is a payload.
local KEEP_MS = 24 * 3600 * 1000
local MAX_COUNT, MAX_BYTES = 100000, 256 * 1024 * 1024 -- for each queue; beyond these the oldest go
local KEEP_WHEN_FULL_MS = 60000 -- a full store gives up results, but not before their callers can have read them

local stored = store.hash("results", unpackValues, pack) -- message id -> result
local order = store.index("result-order") -- (time, serial, message id)

-- announce has the gateways look again for the callers who wait on a message.
local function announce(id)
  reply.answered = reply.answered or {}
  table.insert(reply.answered, id)
end

local function bytesOf(answer)
  return answer and answer.payloadId and answer.size or 0
end

local function removeBody(answer)
  if answer and answer.payloadId then
    payloads.remove(answer.payloadId)
  end
end

-- dropAnswer is for an attempt that has not ended its message.
function results.dropAnswer(m)
  removeBody(m[NOTES].answer)
  m[NOTES].answer = nil
end

-- noteAnswer takes the `answer` of an operation, whose payload is the body. The message must keep its result.
function results.noteAnswer(m, o)
  if m[NOTES].answer and o.answer.omitted == "unreadable" then
    return -- a gateway that adopts a run cannot tell whether its answer was stored
  end
  results.dropAnswer(m)
  m[NOTES].answer = o.answer
  if o.payloadAt and store.isFull() then
    o.answer.omitted = "store_full"
  elseif o.payloadAt then
    o.answer.payloadId = payloads.addFromCall(o.payloadAt)
  end
end

function results.load(ids)
  stored:load(ids)
end

function results.forget(id)
  local result = queue.results > 0 and stored:get(id)
  if result then
    removeBody(result.answer)
    order:remove(pack(result.at, result.serial, id))
    stored:set(id, false)
    queue.results = queue.results - 1
    queue.resultBytes = queue.resultBytes - bytesOf(result.answer)
  end
end

-- A report has a body of its own, since the result may be replaced before the report has gone.
local function reportOn(m, result)
  local answer = result.answer and copyOf(result.answer)
  if answer and answer.payloadId then
    answer.payloadId = payloads.add(payloads.byId(answer.payloadId) or "")
  end
  outbox.report({
    thenQueue = m[NOTES].thenQueue, messageId = m[ID], group = m[NOTES].group,
    result = { state = result.state, reason = result.reason, answer = answer },
  })
end

-- keep stores the result of a message that has ended as done, dead or deleted.
function results.keep(m, ending, reason)
  results.forget(m[ID])
  local own = m[NOTES]
  local result = {
    state = ending, reason = reason, answer = own.answer, at = now, serial = nextSerial(),
    publisher = own.publisher, messageCreatedAt = m[CREATED_AT],
  }
  own.answer = nil
  stored:set(m[ID], result)
  order:add(pack(now, result.serial, m[ID]))
  queue.results = queue.results + 1
  queue.resultBytes = queue.resultBytes + bytesOf(result.answer)
  clock.sweepAt(now + KEEP_MS)
  announce(m[ID])
  if own.thenQueue and not own.job then
    reportOn(m, result)
  end
end

local function isOverLimit()
  return queue.results > MAX_COUNT or queue.resultBytes > MAX_BYTES
end

-- forgetOldest forgets the first results up to a time, for as long as shouldGo(serial) is true. It counts them.
local function forgetOldest(upTo, limit, shouldGo)
  local ids, serials = {}, {}
  for i, entry in ipairs(order:upTo(upTo, limit)) do
    local _, serial, id = unpackValues(entry)
    ids[i], serials[i] = id, serial
  end
  stored:load(ids)
  for i, id in ipairs(ids) do
    if stored:need(id).serial ~= serials[i] or queue.results == 0 then
      damaged("the results do not agree with their index")
    elseif shouldGo and not shouldGo(serials[i]) then
      return i - 1
    end
    results.forget(id)
  end
  return #ids
end

function results.trim()
  if queue.results > 0 and store.wasFull() then
    forgetOldest(now - KEEP_WHEN_FULL_MS, STEP)
  end
  if isOverLimit() then
    local surplus = min(4 * STEP, max(16, queue.results - MAX_COUNT))
    if forgetOldest(NEVER, surplus, isOverLimit) == 0 then
      damaged("there are fewer results than their count")
    elseif isOverLimit() then
      clock.sweepAt(now)
    end
  end
end

function results.sweep()
  if queue.results > 0 then
    forgetOldest(now - KEEP_MS, STEP)
    clock.sweepAt(order:firstRank() + KEEP_MS)
  end
end

-- forgetResults {upToSerial}: erases the results that were kept by then. It is repeated while its outcome is `more`.
function operations.forgetResults(o)
  local function isOldEnough(serial)
    return serial <= o.upToSerial
  end
  local count = queue.results > 0 and forgetOldest(NEVER, STEP, isOldEnough) or 0
  return { outcome = count == STEP and "more" or "ok" }
end

-- answer {answer, payloadAt}: the receiver has answered, and its run goes on. See leases.forHolder for the rest.
operations.answer = leases.forHolder(function(m, o)
  if notes(m).keepResult then
    results.noteAnswer(m, o)
    messages:set(m[ID], m)
    announce(m[ID])
  end
end)
