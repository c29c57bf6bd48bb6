-- Reading needs none of lib/store.lua, as it has no changes of its own to see.

function store.key(name)
  return KEYS[records.keyPositions[name]]
end

function store.get(keyName, field)
  return redis.call("HGET", store.key(keyName), field)
end

function store.getAll(keyName, fields)
  return #fields > 0 and redis.call("HMGET", store.key(keyName), unpack(fields)) or {}
end

-- The bounds are those of ZRANGE BYLEX, in the order of reading.
function store.range(keyName, from, to, limit, backwards)
  if backwards then
    return redis.call("ZRANGE", store.key(keyName), from, to, "BYLEX", "REV", "LIMIT", "0", limit)
  end
  return redis.call("ZRANGE", store.key(keyName), from, to, "BYLEX", "LIMIT", "0", limit)
end

-- namesIn gives what each entry of an index is about, which is its last value.
function store.namesIn(entries)
  local names = {}
  for i, entry in ipairs(entries) do
    local values = { unpackValues(entry) }
    names[i] = values[#values]
  end
  return names
end
