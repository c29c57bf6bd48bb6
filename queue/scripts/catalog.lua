-- The catalog holds what belongs to no queue: a few hashes of small documents. KEYS[1] is the hash.
-- Every verb but "all" answers with the document as it was before, or "" if there was none.
return function(keys, args)
  local key = keys[1]
  local verb, channel, wakeUp, name, document, expected = unpack(args)
  if verb == "all" then
    return redis.call("HGETALL", key)
  end

  local old = redis.call("HGET", key, name) or ""
  if verb == "probe" then
    redis.call("HSETNX", key, name, document) -- fails if the store would refuse a write
  end
  local mayWrite = verb == "set" or (verb == "swap" and old == expected)
  if not mayWrite or old == document then
    return { old }
  end

  if document == "" then
    redis.call("HDEL", key, name)
  else
    redis.call("HSET", key, name, document)
  end
  if channel ~= "" then
    redis.call("PUBLISH", channel, wakeUp)
  end
  return { old }
end
