-- A Hash is a Redis hash as this call sees it: what is stored, under what the call has
-- changed. Each value is read and decoded once, and written once however often it changed.
-- False stands for no value.
local Hash = {}
Hash.__index = Hash

-- Without decode and encode, the values are strings.
function store.hash(keyName, decode, encode)
  local hash = {
    position = records.keyPositions[keyName], decode = decode or false, encode = encode or false,
    values = EMPTY, -- all that the call has read or set
    changed = EMPTY, -- name -> true, or its value as it will be stored
  }
  return setmetatable(hash, Hash)
end

function Hash:close()
  self.values, self.changed = EMPTY, EMPTY
end

local function open(self)
  self.values = {}
  store.opened(self)
  return self.values
end

local function decoded(self, stored)
  if not stored or not self.decode then
    return stored
  end
  local before = blame
  blame = "data"
  local value = self.decode(stored)
  blame = before
  return value
end

-- load reads several values with one command, so that get finds them.
function Hash:load(names)
  local values, unknown, count = self.values, {}, 0
  for i = 1, #names do
    local name = names[i]
    if values[name] == nil then
      count = count + 1
      unknown[count] = name
    end
  end
  if count == 0 then
    return
  end
  values = values == EMPTY and open(self) or values
  local stored = store.call("HMGET", KEYS[self.position], unpack(unknown))
  for i = 1, count do
    values[unknown[i]] = stored[i] and decoded(self, stored[i])
  end
end

function Hash:get(name)
  local values = self.values
  local value = values[name]
  if value == nil then
    values = values == EMPTY and open(self) or values
    value = decoded(self, store.call("HGET", KEYS[self.position], name))
    values[name] = value
  end
  return value
end

-- need is get for a value that another record refers to.
function Hash:need(name)
  return self:get(name) or damaged("an entry of " .. KEYS[self.position] .. " is missing")
end

function Hash:set(name, value)
  local values, changed = self.values, self.changed
  if changed == EMPTY then
    values = values == EMPTY and open(self) or values
    changed = {}
    self.changed = changed
    store.changed(self)
  end
  if values[name] ~= value then
    values[name] = value
  end
  if not changed[name] then
    changed[name] = true
  end
end

-- final gives a changed value as it will be stored. It must not change after this.
function Hash:final(name)
  local encoded = self.encode(self.values[name])
  self.changed[name] = encoded
  return encoded
end

function Hash:prepare()
  local key, values, encode = KEYS[self.position], self.values, self.encode
  local set, remove
  for name, encoded in pairs(self.changed) do
    local value = values[name]
    if value then
      set = set or store.later("HSET", key)
      local count = #set
      set[count + 1] = name
      set[count + 2] = encoded ~= true and encoded or encode and encode(value) or value
    else
      remove = remove or store.later("HDEL", key)
      remove[#remove + 1] = name
    end
  end
end

meta = store.hash("meta")
