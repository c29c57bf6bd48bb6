-- The history keeps done messages, bounded in count, bytes and age. It gives way when the
-- store is full, so that delivering frees memory.
--
-- The messages that one call finishes are stored together as a page, which never changes.
-- The page's contents list those of them that are still kept.
local RECORD_BYTES = 200 -- what a record counts for, besides its names and its log
local MAX_TRIMMED = 8 * STEP

local function decodeContents(packed)
  return encoding.itemsOf(records.kept, unpackValues(packed))
end

local function encodeContents(contents)
  local values, count = {}, 0
  for i = 1, #contents do
    values[count + 1], values[count + 2], values[count + 3] = records.kept.toValues(contents[i])
    count = count + records.kept.length
  end
  return pack(values)
end

local order = store.index("done") -- (time, serial), which is also the page's name
local pages = store.hash("pages", unpackValues, pack) -- name -> the values of each message
local pageContents = store.hash("page-contents", decodeContents, encodeContents)

-- add takes a message that has been removed from the queue.
function history.add(m)
  if rules.historyCount == 0 or m.size > rules.historyBytes or store.isFull() then
    payloads.remove(m.payloadId)
    return
  end
  if not call.page then
    call.page, call.pageContents = {}, {}
  end
  m.state, m.rank, m.updatedAt = "done", now, now
  local position = #call.page + 1
  local bytes = m.size + #m.id + #m.key + #m.log + RECORD_BYTES
  call.page[position] = { records.message.toValues(m) }
  call.pageContents[position] = { position = position, payloadId = m.payloadId, bytes = bytes }
  queue.done = queue.done + 1
  queue.doneBytes = queue.doneBytes + bytes
end

local function storePage()
  local name = pack(now, nextSerial())
  order:add(name)
  pages:set(name, call.page)
  pageContents:set(name, call.pageContents)
  if queue.done == #call.page then
    clock.sweepAt(now + rules.historyAgeMs)
  end
end

-- forget drops those of a page's messages for which shouldGo(position) is true, and counts them.
local function forget(name, shouldGo)
  local contents, remaining = pageContents:need(name), {}
  for i = 1, #contents do
    local kept = contents[i]
    if shouldGo(kept.position) then
      payloads.remove(kept.payloadId)
      queue.done = queue.done - 1
      queue.doneBytes = queue.doneBytes - kept.bytes
    else
      remaining[#remaining + 1] = kept
    end
  end
  if #remaining > 0 then
    pageContents:set(name, remaining)
  else
    order:remove(name)
    pages:set(name, false)
    pageContents:set(name, false)
  end
  return #contents - #remaining
end

local function isOverLimit()
  local maxCount = store.wasFull() and 0 or rules.historyCount
  return queue.done > maxCount or queue.doneBytes > rules.historyBytes
end

-- trim stores the call's page, and forgets the oldest messages until the history is within its limits.
function history.trim()
  if call.page then
    storePage()
  end
  local trimmed, pageCount = 0, 3
  while isOverLimit() do
    if trimmed >= MAX_TRIMMED then
      clock.sweepAt(now)
      return
    end
    local oldest = order:first(pageCount)
    if #oldest == 0 then
      damaged("the history has fewer messages than its count")
    end
    for _, name in ipairs(oldest) do
      if trimmed < MAX_TRIMMED and isOverLimit() then
        trimmed = trimmed + max(1, forget(name, isOverLimit))
      end
    end
    pageCount = min(STEP, 4 * pageCount)
  end
end

local function always()
  return true
end

function history.sweep()
  if queue.done == 0 then
    return
  end
  local forgotten = 0
  for _, name in ipairs(order:upTo(now - rules.historyAgeMs, STEP)) do
    if forgotten < STEP then
      forgotten = forgotten + forget(name, always)
    end
  end
  clock.sweepAt(order:firstRank() + rules.historyAgeMs)
end

-- copyOf gives a copy of the message at a position of a page, if it is still kept.
function history.copyOf(name, position)
  for _, kept in ipairs(pageContents:get(name) or EMPTY) do
    if kept.position == position then
      return encoding.decode(records.message, pack(pages:need(name)[position]))
    end
  end
  return nil
end

-- forget {page, position}: erases one done message. Outcomes: ok, no_message.
function operations.forget(o)
  local function isNamed(position)
    return position == o.position
  end
  local found = pageContents:get(o.page) and forget(o.page, isNamed) > 0
  return { outcome = found and "ok" or "no_message" }
end
