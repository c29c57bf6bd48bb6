-- An Index is a sorted set as this call sees it. An entry is packed values, of which the
-- first is its rank. Every score is 0, because packed whole numbers sort as bytes in their
-- numeric order. Only what is absent may be added, and only what is present removed.
local Index = {}
Index.__index = Index

local REMOVED = 0

local function newIndex(keyName, prefix)
  local index = {
    keyName = keyName, prefix = prefix, dirty = false,
    added = EMPTY, -- entries in the order of adding; some may have been removed since
    changes = EMPTY, -- entry -> its position in added, or REMOVED
    removals = 0, -- of stored entries
  }
  return setmetatable(index, Index)
end

function store.index(keyName)
  return newIndex(keyName, "")
end

-- indexGroup is one sorted set that holds an index for each name. It gives a function of that name.
function store.indexGroup(keyName)
  local group = { dirty = false, indexes = EMPTY }
  function group.close()
    group.indexes = EMPTY
  end
  return function(name)
    if group.indexes == EMPTY then
      group.indexes = {}
      store.opened(group)
    end
    group.indexes[name] = group.indexes[name] or newIndex(keyName, pack(name))
    return group.indexes[name]
  end
end

function Index:open()
  self.added, self.changes, self.dirty = {}, {}, true
  store.opened(self)
end

function Index:close()
  self.added, self.changes, self.dirty, self.removals = EMPTY, EMPTY, false, 0
end

function Index:add(entry)
  if not self.dirty then
    self:open()
  end
  local changes, added = self.changes, self.added
  if changes[entry] == REMOVED then
    changes[entry] = nil
    return
  end
  local position = #added + 1
  added[position] = entry
  changes[entry] = position
end

function Index:remove(entry)
  if not self.dirty then
    self:open()
  end
  local changes = self.changes
  if (changes[entry] or REMOVED) ~= REMOVED then
    changes[entry] = nil
    return
  end
  changes[entry] = REMOVED
  self.removals = self.removals + 1
end

-- newEntries gives what the call has added and not removed again.
function Index:newEntries()
  local added, changes = self.added, self.changes
  local entries, count = {}, 0
  for position = 1, #added do
    local entry = added[position]
    if changes[entry] == position then
      count = count + 1
      entries[count] = entry
    end
  end
  return entries
end

-- storedEntries gives the first entries of the store that the call has not removed.
function Index:storedEntries(limit, lastRank)
  local prefix = self.prefix
  local from, to = "[" .. prefix, "(" .. prefix .. (lastRank and pack(lastRank + 1) or "\255")
  local members = store.call("ZRANGE", store.key(self.keyName), from, to, "BYLEX", "LIMIT", "0", limit + self.removals)
  if prefix == "" and not self.dirty then
    return members
  end
  local entries = {}
  for i = 1, #members do
    local entry = string.sub(members[i], #prefix + 1)
    if self.changes[entry] == nil then
      entries[#entries + 1] = entry
    end
  end
  return entries
end

-- Lua compares strings by the server's locale, so entries are compared by their numbers.
local function precedes(a, b)
  local rankA, serialA = unpackValues(a)
  local rankB, serialB = unpackValues(b)
  if rankA ~= rankB then
    return rankA < rankB
  end
  return type(serialA) == "number" and serialA < serialB
end

local function merge(stored, new, limit)
  if #new > 0 then
    for _, entry in ipairs(new) do
      stored[#stored + 1] = entry
    end
    table.sort(stored, precedes)
  end
  return #stored > limit and { unpack(stored, 1, limit) } or stored
end

-- first gives up to `limit` entries in order.
function Index:first(limit)
  return merge(self:storedEntries(limit), self:newEntries(), limit)
end

-- upTo is first for the entries whose rank is at most the given one.
function Index:upTo(lastRank, limit)
  local new = {}
  for _, entry in ipairs(self:newEntries()) do
    if unpackValues(entry) <= lastRank then
      new[#new + 1] = entry
    end
  end
  return lastRank < 0 and new or merge(self:storedEntries(limit, lastRank), new, limit)
end

function Index:firstRank()
  local entry = self:first(1)[1]
  return entry and (unpackValues(entry)) or NEVER
end

function Index:prepare()
  local prefix = self.prefix
  local added, count, removed = {}, 0, {}
  for entry, change in pairs(self.changes) do
    local member = prefix == "" and entry or prefix .. entry
    if change == REMOVED then
      removed[#removed + 1] = member
    else
      added[count + 1] = "0"
      added[count + 2] = member
      count = count + 2
    end
  end
  local key = store.key(self.keyName)
  store.later("ZADD", key, added)
  store.later("ZREM", key, removed)
end
