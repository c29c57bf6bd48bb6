-- An Index is a sorted set as this call sees it. An entry is packed values, of which the
-- first is its rank. Every score is 0, because packed whole numbers sort as bytes in their
-- numeric order. Only what is absent may be added, and only what is present removed.
local Index = {}
Index.__index = Index

-- The indexes of one sorted set share their `commands`.
local function newIndex(keyPosition, prefix, commands)
  local index = {
    keyPosition = keyPosition, prefix = prefix, commands = commands,
    changes = EMPTY, -- entry -> true if the call has added it, and false if it has removed it
  }
  return setmetatable(index, Index)
end

function store.index(keyName)
  return newIndex(records.keyPositions[keyName], "", {})
end

-- indexGroup is one sorted set that holds an index for each name. It gives a function of that name.
function store.indexGroup(keyName)
  local group, indexes, commands = {}, EMPTY, {}
  function group.close()
    indexes = EMPTY
  end
  return function(name)
    local index = indexes[name]
    if index then
      return index
    elseif indexes == EMPTY then
      indexes = {}
      store.opened(group)
    end
    index = newIndex(records.keyPositions[keyName], pack(name), commands)
    indexes[name] = index
    return index
  end
end

function Index:close()
  self.changes, self.commands.add, self.commands.remove = EMPTY, nil, nil
end

-- A change that undoes an earlier one of the same call leaves nothing to write.
local function change(self, entry, present)
  local changes = self.changes
  if changes == EMPTY then
    changes = {}
    self.changes = changes
    store.changed(self)
  end
  if changes[entry] == not present then
    changes[entry] = nil
  else
    changes[entry] = present
  end
end

function Index:add(entry)
  change(self, entry, true)
end

function Index:remove(entry)
  change(self, entry, false)
end

-- Lua compares strings by the server's locale, so entries are sorted by their numbers.
local function sort(entries)
  local ranks, serials = {}, {}
  for i = 1, #entries do
    local entry = entries[i]
    local rank, serial = unpackValues(entry)
    ranks[entry], serials[entry] = rank, type(serial) == "number" and serial or 0
  end
  table.sort(entries, function(a, b)
    local rankA, rankB = ranks[a], ranks[b]
    return rankA < rankB or (rankA == rankB and serials[a] < serials[b])
  end)
end

-- upTo gives the first entries whose rank is at most the given one, in order.
function Index:upTo(lastRank, limit)
  local prefix, changes = self.prefix, self.changes
  local entries, removed = {}, 0
  for entry, present in pairs(changes) do
    if not present then
      removed = removed + 1
    elseif unpackValues(entry) <= lastRank then
      entries[#entries + 1] = entry
    end
  end
  local added = #entries

  local from, to = "[" .. prefix, "(" .. prefix .. pack(max(0, lastRank + 1))
  local stored = store.call("ZRANGE", KEYS[self.keyPosition], from, to, "BYLEX", "LIMIT", "0", limit + removed)
  if prefix == "" and changes == EMPTY then
    return stored
  end
  for i = 1, #stored do
    local entry = string.sub(stored[i], #prefix + 1)
    if changes[entry] == nil then
      entries[#entries + 1] = entry
    end
  end
  if added > 0 and #entries > 1 then
    sort(entries)
  end
  return #entries > limit and { unpack(entries, 1, limit) } or entries
end

function Index:first(limit)
  return self:upTo(NEVER, limit)
end

function Index:firstRank()
  local entry = self:first(1)[1]
  return entry and (unpackValues(entry)) or NEVER
end

function Index:prepare()
  local key, prefix, commands = KEYS[self.keyPosition], self.prefix, self.commands
  local add, remove = commands.add, commands.remove
  for entry, present in pairs(self.changes) do
    local member = prefix == "" and entry or prefix .. entry
    if present then
      add = store.extend(add, "ZADD", key, "0", member)
    else
      remove = store.extend(remove, "ZREM", key, member)
    end
  end
  commands.add, commands.remove = add, remove
end
