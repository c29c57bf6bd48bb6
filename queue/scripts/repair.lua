-- main makes a step of a repair, which package check has worked out. ARGV[1] is the packed
-- {owner, now, holdMs, expectedState, command}. It locks the queue for holdMs, or else unlocks it,
-- and runs the command, {name, key, arguments}, if the queue's state is still the expected one.
-- It answers with a word: ok, locked or changed.
local function main(keys, args)
  local step, metaKey = unpackValues(args[1]), keys[records.keyPositions.meta]
  local time = step.now or redis.call("TIME")[1] * 1000
  local storedLock, storedState = unpack(redis.call("HMGET", metaKey, "lock", "state"))

  local lock = storedLock and records.lock.fromValues(select(2, pcall(unpackValues, storedLock)))
  if lock and lock.owner ~= step.owner and (tonumber(lock.expiresAt) or 0) > time then
    return { "locked" }
  end

  -- The delete comes first, because a full Redis lets a script write after one.
  redis.call("HDEL", metaKey, "lock")
  if step.holdMs then
    local newLock = { owner = step.owner, expiresAt = time + step.holdMs }
    redis.call("HSET", metaKey, "lock", encoding.packItem(records.lock, newLock))
  end
  local command = step.command
  if command and (storedState or "") ~= step.expectedState then
    return { "changed" }
  elseif command then
    redis.call(command.name, keys[records.keyPositions[command.key]], unpack(command.arguments))
  end
  return { "ok" }
end

return main
