-- dump {key, isIndex, cursor, limit, sizesOnly}: a stretch of one key as it is stored, for a check.
-- An index's entries follow the reply, or a hash's fields and values. `cursor` is set if there is more.
function operations.dump(o)
  if o.isIndex then
    local entries = store.range(o.key, o.cursor and "(" .. o.cursor or "-", "+", o.limit)
    reply.cursor = entries[o.limit]
    return entries
  end

  local cursor, found = unpack(redis.call("HSCAN", store.key(o.key), o.cursor or "0", "COUNT", o.limit))
  reply.cursor = cursor ~= "0" and cursor or nil
  if o.sizesOnly then
    for i = 2, #found, 2 do
      found[i] = encoding.isDamaged(found[i]) and found[i] or pack(#found[i])
    end
  end
  return found
end

-- payload {id}: one payload follows the reply.
function operations.payload(o)
  return { store.get("payloads", o.id) or "" }
end
