-- A Hash is a Redis hash as this call sees it: what is stored, under what the call has
-- changed. Each value is read and decoded once, and written once however often it changed.
-- False stands for no value.
local Hash = {}
Hash.__index = Hash

-- Without decode and encode, the values are strings.
function store.hash(keyName, decode, encode)
  local hash = {
    keyName = keyName, decode = decode or false, encode = encode or false,
    loaded = EMPTY, changed = EMPTY, encoded = EMPTY, dirty = false,
  }
  return setmetatable(hash, Hash)
end

function Hash:open()
  self.loaded, self.changed, self.encoded = {}, {}, {}
  store.opened(self)
end

function Hash:close()
  self.loaded, self.changed, self.encoded, self.dirty = EMPTY, EMPTY, EMPTY, false
end

-- load reads several values with one command, so that get finds them.
function Hash:load(names)
  if self.loaded == EMPTY then
    self:open()
  end
  local loaded, changed, decode = self.loaded, self.changed, self.decode
  local unknown, count = {}, 0
  for i = 1, #names do
    local name = names[i]
    if loaded[name] == nil and changed[name] == nil then
      count = count + 1
      unknown[count] = name
    end
  end
  if count == 0 then
    return
  end

  local values = store.call("HMGET", store.key(self.keyName), unpack(unknown))
  local before = blame
  blame = "data"
  for i = 1, count do
    local value = values[i]
    loaded[unknown[i]] = value and decode and decode(value) or value
  end
  blame = before
end

function Hash:get(name)
  local value = self.changed[name]
  if value == nil then
    value = self.loaded[name]
  end
  if value == nil then
    self:load({ name })
    value = self.loaded[name]
  end
  return value
end

-- need is get for a value that another record refers to.
function Hash:need(name)
  return self:get(name) or damaged("an entry of " .. self.keyName .. " is missing")
end

function Hash:set(name, value)
  if not self.dirty then
    if self.changed == EMPTY then
      self:open()
    end
    self.dirty = true
  end
  self.changed[name] = value
end

-- final gives a changed value as it will be stored. It must not change after this.
function Hash:final(name)
  local value = self.encode(self.changed[name])
  self.encoded[name] = value
  return value
end

function Hash:prepare()
  local encode, encoded = self.encode, self.encoded
  local set, count, removed = {}, 0, {}
  for name, value in pairs(self.changed) do
    if value then
      set[count + 1] = name
      set[count + 2] = encode and (encoded[name] or encode(value)) or value
      count = count + 2
    else
      removed[#removed + 1] = name
    end
  end
  local key = store.key(self.keyName)
  store.later("HSET", key, set)
  store.later("HDEL", key, removed)
end

meta = store.hash("meta")
