-- An upsert gives a waiting or dead message new data and fresh attempts. It keeps its place
-- in its line, unless its key changes. In a message that debounce has merged, only the
-- member of that id is replaced, so the others are not lost.

local function changesKey(m, o)
  return o.key ~= nil and o.key ~= m[KEY]
end

local function formOf(o)
  return o.notes and o.notes.form
end

-- newMembers gives a merged message's members as the upsert leaves them, or nil if it is not merged.
local function newMembers(m, o)
  local members = debounce.members(m)
  if not members or (#members == 1 and changesKey(m, o)) then
    return nil
  end
  -- The first member is the one whose id the message has.
  members[1] = { messageId = m[ID], form = formOf(o) or "", bytes = ARGV[o.payloadAt] }
  return members
end

-- A scoped key may not inherit the `then` of another's message, as that queue may be outside its scope.
local function keepsForeignThen(m, o)
  local old, givesThen = notes(m), o.notes and o.notes.thenQueue
  return o.publisher and old.thenQueue and old.publisher ~= o.publisher and not givesThen
end

function upsert.refusal(m, o)
  if keepsForeignThen(m, o) then
    return "foreign_then"
  end
  local members = newMembers(m, o)
  if not members or #members == 1 then
    return nil
  end
  if changesKey(m, o) then
    return "merged"
  end
  local sizes = {}
  for i, member in ipairs(members) do
    sizes[i] = #member.bytes
  end
  return debounce.countThatFit(sizes) < #members and "too_large"
end

-- What an upsert keeps unless it gives another. The expiry is part of the message's time, which starts afresh.
local KEPT_NOTES = { "group", "priority", "keepResult", "thenQueue" }

local function keepNotes(m, old)
  if old.job then
    setNote(m, "job", jobs.inherit(notes(m), old))
  end
  for _, name in ipairs(KEPT_NOTES) do
    if notes(m)[name] == nil then
      setNote(m, name, old[name])
    end
  end
  if not notes(m).retry then
    setNote(m, "retry", old.retry)
    setNote(m, "maxAttempts", old.maxAttempts)
  end
end

function upsert.replace(m, o)
  local members = newMembers(m, o)
  state.leave(m)
  if changesKey(m, o) then
    if m[PLACE] > 0 then
      line.leave(m)
    end
    m[KEY] = o.key
  end

  local old, form = notes(m), formOf(o)
  m[NOTES] = o.notes or false
  attempts.reset(m)
  keepNotes(m, old)
  if old.since then
    setNote(m, "since", old.since)
    debounce.restartQuietTime(m[KEY])
  end

  if members then
    debounce.setMembers(m, members)
  else
    payloads.setFromCall(m, o.payloadAt, form)
  end
  queue.updated = queue.updated + 1
end
