-- Makes a batch of calls. ARGV is {write at the end?, then for each call its counts of keys
-- and of arguments, and those arguments}. Each call gets its own reply or error.

-- Redis keeps nothing from one batch to the next, so the script's functions are defined anew each time.
local call = define()

local shared, replies, key, arg = {}, {}, 1, 2
while ARGV[arg] do
  local keysEnd, argsEnd = key + ARGV[arg], arg + 2 + ARGV[arg + 1]
  local ok, reply = pcall(call, { unpack(KEYS, key, keysEnd - 1) }, { unpack(ARGV, arg + 2, argsEnd - 1) }, shared)
  if not ok then
    local text = type(reply) == "table" and reply.err or reply
    reply = { err = type(text) == "string" and text or "the script raised an error that has no text" }
  end
  replies[#replies + 1] = reply
  key, arg = keysEnd, argsEnd
end

-- WAIT vouches only for what came before this connection's last write. A call that writes
-- nothing, such as a repeat or a publish whose id is present, may still answer from an
-- earlier write that no replica has. So the batch ends with a write that leaves no trace.
-- The delete comes first because a full Redis lets a script write after one.
if ARGV[1] == "1" then
  redis.call("HDEL", KEYS[1], "\0")
  redis.call("HSET", KEYS[1], "\0", "")
  redis.call("HDEL", KEYS[1], "\0")
end
return replies
