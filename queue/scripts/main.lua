-- main makes one call, and replies {packed results, packed status, payloads...}.
local SENDER_MEMORY = 600000

local function reply(results, status)
  enclose()
  return { results, status, unpack(enclosed) }
end

-- Each operation comes as a string of packed values, which is quicker to read than an array.
local function runAll(operations)
  local ids, results = {}, {}
  for i = 1, #operations do
    local o = { unpacked(operations[i]) }
    operations[i] = o
    if o[2] then ids[#ids + 1] = o[2] end
  end
  messages:load(ids)
  for i = 1, #operations do
    local o = operations[i]
    if o[3] then
      argument = argument + 1
      o[3] = ARGV[argument]
    end
    results[i] = (meta or o[1] == "declare") and op[o[1]](o) or false
  end
  return results
end

local function main(keys, args, ofRun)
  local queueName, sender, sequence, unheard, channel, time, callNonce, maxBytes, leaseMs, operations = unpacked(args[1])
  RENEWED_MS, PULSE, WATCH, GRACE = leaseMs, math.floor(leaseMs / 5), leaseMs, math.floor(leaseMs / 2)
  begin(keys, args, ofRun, time, callNonce, maxBytes)

  -- A client that lost a reply sends the same call again, and must get the same answer.
  local lastSequence = sender ~= "" and tonumber(redis.call("HGET", SENDER, "sequence") or 0) or 0
  if lastSequence > sequence then error("this call was overtaken by a later one") end
  if lastSequence == sequence then
    local last = redis.call("HMGET", SENDER, "results", "status", "editions")
    attached = unpacked(last[3])
    return reply(last[1], last[2])
  end

  local dueBefore, revisionBefore, serialBefore, totals, swept = NEVER, 0, 0, { 0, 0, 0, 0 }, false
  if meta then
    revisionBefore, serialBefore, totals, swept = meta.revision, meta.serial, totalsNow(), meta.dueAt <= now
    if unheard > 0 and unheard == lastSequence then op.recall() end
    if swept then op.sweep() end
    dueBefore = meta.dueAt
  end

  local results = runAll(operations)

  if meta then
    indexArrivals()
    history.trim()
    flushAll()
    if writing or swept or meta.serial ~= serialBefore then
      recordTrend(totals)
      write("HSET", META, "state", encodeMeta(meta))
    end
  end

  local revision, dueAt = meta and meta.revision or 0, meta and meta.dueAt or NEVER
  local packed, status = pack(results), pack({ revision, dueAt - now, news.askAt - now, news.chores })
  -- Remembering this call also shuts out an unheard one that is still on its way.
  if sender ~= "" and (writing or (meta and unheard > 0)) then
    write("HSET", SENDER, "sequence", sequence, "results", packed, "status", status, "editions", pack(attached))
    write("PEXPIRE", SENDER, SENDER_MEMORY)
    local work = meta ~= nil and news.stirred and leasable() > 0
    if work or dueAt < dueBefore or revision ~= revisionBefore then
      redis.call("PUBLISH", channel, pack(sender, queueName, revision, dueAt - now, work))
    end
  end
  return reply(packed, status)
end
