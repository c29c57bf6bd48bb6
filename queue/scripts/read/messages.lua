-- Reading messages. The reply's `rows` are {entry, message}, and with `withPayloads` a payload
-- follows the reply for each. `last` is set if there may be more after that entry.
local MAX_PAYLOAD_BYTES = 4194304

-- give replies with the messages that exist, and stops once their payloads are heavy.
function rows.give(o, entries, packedMessages)
  local payloadIds, bytes = {}, 0
  reply.rows = {}
  reply.last = #entries == o.limit and entries[#entries] or nil
  for i, entry in ipairs(entries) do
    if bytes >= MAX_PAYLOAD_BYTES then
      reply.last = entries[i - 1]
      break
    end
    if packedMessages[i] then
      table.insert(reply.rows, { entry = entry, message = packedMessages[i] })
    end
    if packedMessages[i] and o.withPayloads then
      local m = encoding.decodeMessage(packedMessages[i])
      table.insert(payloadIds, m[PAYLOAD_ID])
      bytes = bytes + m[SIZE]
    end
  end

  local found = store.getAll("payloads", payloadIds)
  for i = 1, #payloadIds do
    found[i] = found[i] or ""
  end
  return found
end

-- scan {index, from, to, limit, backwards, withPayloads}: a stretch of an index.
function operations.scan(o)
  local entries = store.range(o.index, o.from, o.to, o.limit, o.backwards)
  return rows.give(o, entries, store.getAll("messages", store.namesIn(entries)))
end

-- fetch {ids, limit, withPayloads}: those of the named messages that exist. Their entries are their ids.
function operations.fetch(o)
  local ids = o.ids or EMPTY
  return rows.give(o, ids, store.getAll("messages", ids))
end

-- head {key, withPayloads}: the message at the head of a key's line.
function operations.head(o)
  local packedLine = store.get("lines", o.key)
  o.ids = packedLine and { unpackValues(packedLine).head } or EMPTY
  return operations.fetch(o)
end

-- leased {limit}: the `ids` of the unacked messages.
function operations.leased(o)
  reply.ids = store.namesIn(store.range("unacked", "-", "+", o.limit))
end

-- walk {cursor}: some `ids`, and the next `cursor`. A full walk meets every message that stays in
-- the queue throughout, however it moves between states, and may meet one twice.
function operations.walk(o)
  local cursor, found = unpack(redis.call("HSCAN", store.key("messages"), o.cursor, "COUNT", STEP))
  reply.cursor, reply.ids = cursor, {}
  for i = 1, #found, 2 do
    table.insert(reply.ids, found[i])
  end
end
