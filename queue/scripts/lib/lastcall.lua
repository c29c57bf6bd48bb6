-- A gateway that has lost a reply sends the same call again, and must get the same answer. So a
-- shared store remembers each gateway's last call that wrote, for between half of this time and all of it.
local MEMORY_MS = 1200000

local expiresAt -- of what is remembered now

function lastCall.sequence()
  if not call.sender then
    return 0
  end
  local stored = store.call("HMGET", store.key("senders"), "sequence", "expiresAt")
  expiresAt = tonumber(stored[2]) or 0
  return tonumber(stored[1]) or 0
end

function lastCall.reply()
  return store.call("HGET", store.key("senders"), "reply")
end

function lastCall.remember(packedReply)
  local key = store.key("senders")
  store.isFull()
  store.later("HSET", key, "sequence", call.sequence, "reply", packedReply)
  local left = expiresAt - now
  if left < MEMORY_MS / 2 or left > MEMORY_MS then
    store.later("HSET", key, "expiresAt", now + MEMORY_MS)
    store.later("PEXPIRE", key, MEMORY_MS)
  end
end
