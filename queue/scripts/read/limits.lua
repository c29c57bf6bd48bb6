-- limits {fields}: the `fields` of the limits' hash, each followed by its value. Without any it gives them all.
function operations.limits(o)
  if not o.fields then
    reply.fields = redis.call("HGETALL", store.key("limits"))
    return
  end
  reply.fields = {}
  for i, value in ipairs(store.getAll("limits", o.fields)) do
    table.insert(reply.fields, o.fields[i])
    table.insert(reply.fields, value)
  end
end

-- limitGroups {cursor}: some `fields` of the groups' use, each followed by its value, and the next `cursor`.
function operations.limitGroups(o)
  reply.cursor, reply.fields = unpack(redis.call("HSCAN", store.key("limit-groups"), o.cursor, "COUNT", 2 * STEP))
end
