-- The history keeps done messages, bounded in count, bytes and age. It gives way when the
-- store is full, so that delivering frees memory.
--
-- The messages that one call finishes are stored together as a page, which never changes.
-- The page's contents list those of them that are still kept.
local RECORD_BYTES = 200 -- what a record counts for, besides its names and its log
local MAX_TRIMMED = 8 * STEP

local order = store.index("done") -- (time, serial), which is also the page's name
local pages = store.hash("pages", unpackValues, pack) -- name -> the values of each message
local pageContents = store.hash("page-contents", unpackValues, pack) -- name -> (position, payload id, bytes) of each

local function addToContents(contents, position, payloadId, bytes)
  local count = #contents
  contents[count + 1], contents[count + 2], contents[count + 3] = position, payloadId, bytes
end

-- add takes a message that has been removed from the queue.
function history.add(m)
  if rules.historyCount == 0 or m[SIZE] > rules.historyBytes or store.isFull() then
    payloads.remove(m[PAYLOAD_ID])
    return
  end
  if not call.page then
    call.page, call.pageContents = {}, {}
  end
  m[STATE], m[RANK], m[UPDATED_AT] = "done", now, now
  local position = #call.page + 1
  local bytes = m[SIZE] + #m[ID] + #m[KEY] + #m[LOG] + RECORD_BYTES
  call.page[position] = m
  addToContents(call.pageContents, position, m[PAYLOAD_ID], bytes)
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
  for i = 1, #contents, 3 do
    local position, payloadId, bytes = contents[i], contents[i + 1], contents[i + 2]
    if shouldGo(position) then
      payloads.remove(payloadId)
      queue.done = queue.done - 1
      queue.doneBytes = queue.doneBytes - bytes
    else
      addToContents(remaining, position, payloadId, bytes)
    end
  end
  if #remaining > 0 then
    pageContents:set(name, remaining)
  else
    order:remove(name)
    pages:set(name, false)
    pageContents:set(name, false)
  end
  return (#contents - #remaining) / 3
end

-- trim stores the call's page, and forgets the oldest messages until the history is within its limits.
function history.trim()
  if call.page then
    storePage()
  end
  local maxCount, maxBytes = store.wasFull() and 0 or rules.historyCount, rules.historyBytes
  local function isOverLimit()
    return queue.done > maxCount or queue.doneBytes > maxBytes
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
  local contents = pageContents:get(name) or EMPTY
  for i = 1, #contents, 3 do
    if contents[i] == position then
      return encoding.decodeMessage(pack(pages:need(name)[position]))
    end
  end
  return nil
end

-- forget {id, page, position}: erases one done message, and its result. Outcomes: ok, no_message.
function operations.forget(o)
  local function isNamed(position)
    return position == o.position
  end
  local found = pageContents:get(o.page) and forget(o.page, isNamed) > 0
  if found and not messages:get(o.id) then
    results.forget(o.id)
  end
  return { outcome = found and "ok" or "no_message" }
end
