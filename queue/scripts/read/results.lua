-- bodyOf gives the body of the answer that a result, or a message's notes, may have.
function results.bodyOf(holder)
  local payloadId = holder and holder.answer and holder.answer.payloadId
  return payloadId and store.get("payloads", payloadId) or ""
end

-- result {id, early}: a message's `result`, or else the `message` itself. The body of the result follows the reply,
-- or with `early` that of the answer which the running message has had.
function operations.result(o)
  reply.result = store.get("results", o.id)
  if reply.result then
    return { results.bodyOf(unpackValues(reply.result)) }
  end
  reply.message = store.get("messages", o.id)
  return { results.bodyOf(o.early and reply.message and notes(encoding.decodeMessage(reply.message))) }
end

local function jobIds(name, limit, backwards)
  local from, to = "[" .. pack(name), "(" .. pack(name) .. "\255"
  if backwards then
    return store.namesIn(store.range("job-order", to, from, limit, true))
  end
  return store.namesIn(store.range("job-order", from, to, limit))
end

-- jobs {id, limit}: the named one of the `jobs`, or else up to that many each of the open and the last finished.
function operations.jobs(o)
  if o.id then
    reply.jobs = { store.get("jobs", o.id) or nil }
    return
  end
  reply.jobs = store.getAll("jobs", jobIds("open", o.limit))
  for _, packed in ipairs(store.getAll("jobs", jobIds("finished", o.limit, true))) do
    table.insert(reply.jobs, packed)
  end
end

-- walkJobs {cursor}: some `jobs`, and the next `cursor`.
function operations.walkJobs(o)
  local cursor, found = unpack(redis.call("HSCAN", store.key("jobs"), o.cursor, "COUNT", STEP))
  reply.cursor, reply.jobs = cursor, {}
  for i = 2, #found, 2 do
    table.insert(reply.jobs, found[i])
  end
end
