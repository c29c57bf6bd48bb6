-- Runs the script that `define` gives. Each call fails at its first step, then at its second,
-- and so on until it gets through. A step is a read from the store, or any packing or unpacking.
-- luacheck: read globals define
local READS = { HGET = true, HMGET = true, HSCAN = true, ZRANGE = true, TIME = true }
local stepsLeft, wrote

local function step(run)
  return function(...)
    stepsLeft = stepsLeft - 1
    if stepsLeft < 0 then
      error("a step has been made to fail")
    end
    return run(...)
  end
end

local read = step(redis.call)

local function call(name, key, field, ...)
  if not key then
    return read(name)
  elseif READS[name] then
    return read(name, key, field, ...)
  end
  -- Asking for room sets and deletes the state of a queue that does not exist.
  wrote = wrote or not (name == "HDEL" and field == "state")
  return redis.call(name, key, field, ...)
end

local main = define(
  { call = call, pcall = redis.pcall },
  { pack = step(cmsgpack.pack), unpack = step(cmsgpack.unpack) }
)

return function(keys, args, shared)
  local allowed = 0
  while true do
    stepsLeft, wrote = allowed, false
    local ok, answer = pcall(main, keys, args, shared)
    if stepsLeft >= 0 then
      return ok and answer or error(answer, 0)
    elseif wrote then
      error("an error at step " .. (allowed + 1) .. " has left part of a call in the store")
    end
    allowed = allowed + 1
  end
end
