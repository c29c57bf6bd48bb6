-- The due messages of one key form a line. Only its head can be leased; the rest are blocked.
-- Each new head joins the back of the ready index, so keys take turns.
local lines = store.hash("lines", unpackValues, pack) -- key -> {head, size, latest, latestAt}
local blockedOf = store.indexGroup("behind") -- for each key: (place, id)

local function entryOf(m)
  return pack(m[PLACE], m[ID])
end

-- get gives a key's line, or false if it has none.
function line.get(key)
  return lines:get(key)
end

-- edit gives the line of a key that has one. Changes to it are stored.
function line.edit(key)
  local l = lines:need(key)
  lines:set(key, l)
  return l
end

-- followers gives the first messages behind a key's head.
function line.followers(key, limit)
  local ids = {}
  for i, entry in ipairs(blockedOf(key):first(limit)) do
    local _, id = unpackValues(entry)
    ids[i] = id
  end
  messages:load(ids)
  local followers = {}
  for i, id in ipairs(ids) do
    followers[i] = messages:need(id)
  end
  return followers
end

local function block(m)
  m[BLOCKED] = true
  blockedOf(m[KEY]):add(entryOf(m))
end

-- admit counts a message into its key's line, and reports whether it is alone there.
local function admit(m, place)
  local l = lines:get(m[KEY]) or { head = m[ID], size = 0 }
  l.size = l.size + 1
  lines:set(m[KEY], l)
  m[PLACE] = place
  return l.size == 1
end

function line.join(m)
  state.leave(m)
  local debounced = debounce.applies(m)
  if debounced then
    debounce.beginWait(m)
  end
  if not admit(m, nextSerial()) then
    block(m)
  end
  if debounced then
    line.edit(m[KEY]).latest = m[ID]
    debounce.restartQuietTime(m[KEY])
  end
end

-- insert gives a restored message the place that it had, which may be ahead of the head.
function line.insert(m, place)
  queue.serial = max(queue.serial, place)
  if admit(m, place) then
    return
  end
  local l = line.edit(m[KEY])
  local head = messages:need(l.head)
  if place >= head[PLACE] or head[STATE] == "unacked" then
    block(m)
    return
  end
  local headState = head[STATE]
  state.leave(head)
  block(head)
  state.move(head, headState, head[RANK])
  l.head = m[ID]
end

local function promoteFollower(key, l)
  local head = line.followers(key, 1)[1]
  if not head or not head[BLOCKED] then
    damaged("a key's line has lost a message")
  end
  local wasReady = head[STATE] == "ready"
  blockedOf(key):remove(entryOf(head))
  state.leave(head)
  head[BLOCKED] = false
  l.head = head[ID]
  if wasReady then
    state.resume(head)
  else
    state.enqueue(head, head[AVAILABLE_AT])
  end
end

-- The message must have left its state.
function line.leave(m)
  local l = line.edit(m[KEY])
  l.size = l.size - 1
  if m[BLOCKED] then
    blockedOf(m[KEY]):remove(entryOf(m))
  elseif l.size > 0 then
    promoteFollower(m[KEY], l)
  end
  if l.size == 0 then
    lines:set(m[KEY], false)
  end
  m[PLACE], m[BLOCKED] = 0, false
  setNote(m, "since", nil)
  setNote(m, "hurried", nil)
end
