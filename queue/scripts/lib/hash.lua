-- A Hash is a Redis hash as this call sees it: what is stored, under what the call has
-- changed. Each value is read and decoded once, and written once however often it changed.
-- False stands for no value.
local MAX_LOADED = 2000 -- by one command

local Hash = {}
Hash.__index = Hash

-- Without decode and encode, the values are strings.
function store.hash(keyName, decode, encode)
  local hash = {
    keyPosition = records.keyPositions[keyName], decode = decode or false, encode = encode or false,
    loaded = EMPTY, -- name -> what the store has given
    changed = EMPTY, -- name -> what the call has set
  }
  return setmetatable(hash, Hash)
end

function Hash:close()
  self.loaded, self.changed = EMPTY, EMPTY
end

-- remember keeps a value that the store has given, and decodes it.
local function remember(self, name, stored)
  if self.loaded == EMPTY then
    self.loaded = {}
    store.opened(self)
  end
  local value = stored
  if stored and self.decode then
    local before = blame
    blame = "data"
    value = self.decode(stored)
    blame = before
  end
  self.loaded[name] = value
  return value
end

-- load reads several values with one command, so that get finds them.
function Hash:load(names)
  if #names < 2 then
    return -- get reads a lone one just as well
  end
  local loaded, changed = self.loaded, self.changed
  local unknown, count = {}, 0
  for i = 1, #names do
    local name = names[i]
    if loaded[name] == nil and changed[name] == nil then
      count = count + 1
      unknown[count] = name
    end
  end
  for first = 1, count, MAX_LOADED do
    local last = min(count, first + MAX_LOADED - 1)
    local stored = store.call("HMGET", KEYS[self.keyPosition], unpack(unknown, first, last))
    for i = first, last do
      remember(self, unknown[i], stored[i - first + 1])
    end
  end
end

function Hash:get(name)
  local value = self.changed[name]
  if value == nil then
    value = self.loaded[name]
  end
  if value == nil then
    value = remember(self, name, store.call("HGET", KEYS[self.keyPosition], name))
  end
  return value
end

-- need is get for a value that another record refers to.
function Hash:need(name)
  return self:get(name) or damaged("an entry of " .. KEYS[self.keyPosition] .. " is missing")
end

function Hash:set(name, value)
  local changed = self.changed
  if changed == EMPTY then
    changed = {}
    self.changed = changed
    store.changed(self)
  end
  if changed[name] ~= value then
    changed[name] = value
  end
end

-- final gives a changed value as it will be stored. The call must not get it after this.
function Hash:final(name)
  local encoded = self.encode(self.changed[name])
  self.changed[name] = encoded
  return encoded
end

function Hash:prepare()
  local key, encode = KEYS[self.keyPosition], self.encode
  local set, remove
  for name, value in pairs(self.changed) do
    if value then
      set = store.extend(set, "HSET", key, name, type(value) == "string" and value or encode(value))
    else
      remove = store.extend(remove, "HDEL", key, name)
    end
  end
end

meta = store.hash("meta")
