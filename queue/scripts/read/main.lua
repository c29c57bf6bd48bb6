local NEEDS_NO_QUEUE = { dump = true, limits = true, limitGroups = true }

-- main answers one question about a queue, and writes nothing. ARGV[1] is the packed question, whose
-- `op` names an operation. That fills in the reply, and may give a list of strings to follow it.
local function answer()
  now = call.now
  if not now then
    local seconds, microseconds = unpack(redis.call("TIME"))
    now = seconds * 1000 + math.floor(microseconds / 1000)
  end
  reply = { now = now }

  local stored = redis.call("HMGET", store.key("meta"), "state", "rules")
  if not stored[2] and not NEEDS_NO_QUEUE[call.op] then
    return { pack({ noQueue = true }) }
  end
  reply.state, reply.rules = stored[1], stored[2]

  local strings = operations[call.op](call) or EMPTY
  return { pack(reply), unpack(strings) }
end

local function main(keys, args)
  KEYS, call = keys, unpackValues(args[1])
  local ok, result = pcall(answer)
  reply = nil
  return ok and result or { pack({ damage = tostring(result) }) }
end

return main
