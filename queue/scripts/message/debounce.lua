-- Under debounce the head of a line waits among the delayed until its key goes quiet.
-- A message that can still be merged has the note `since`, which is when its wait began.
-- A line's `latest` is its newest message, and `latestAt` when the key was last heard from.
local MAX_MEMBERS = 1000
local MERGED_FORM = "batch"

function debounce.applies(m)
  return rules.quietMs > 0 and m[DELIVERIES] == 0 and not notes(m).sealed and not notes(m).keepResult
end

-- One group's message never stands for another's.
local function canTakeOver(m, other)
  return notes(other).since and notes(other).group == notes(m).group
end

-- flushAt is when a head has waited long enough.
function debounce.flushAt(m)
  if m[NOTES].hurried or rules.quietMs == 0 then
    return 0
  end
  local l = line.edit(m[KEY])
  l.latestAt = min(l.latestAt or now, now) -- the clock may have stepped back
  return min(l.latestAt + rules.quietMs, clock.deadline(m[NOTES].since, rules.maxWaitMs))
end

-- beginWait runs before a message joins its line. With keep "last", the message takes
-- over the wait of the one that it displaces.
function debounce.beginWait(m)
  setNote(m, "since", now)
  local l = rules.keep == "last" and line.get(m[KEY])
  local old = l and l.latest and messages:get(l.latest)
  if not old or old == m or old[KEY] ~= m[KEY] or not canTakeOver(m, old) then
    return
  end
  setNote(m, "since", old[NOTES].since)
  attempts.logWithoutLease(old, "superseded", "")
  state.finish(old, "superseded")
end

function debounce.restartQuietTime(key)
  local l = line.edit(key)
  l.latestAt = now
  local head = messages:get(l.head)
  if head and head[STATE] == "delayed" and notes(head).since then
    state.enqueue(head, head[AVAILABLE_AT])
  end
end

-- members gives the messages that were merged into this one, or nil if it is not merged.
function debounce.members(m)
  local bytes = notes(m).form == MERGED_FORM and payloads.of(m)
  return bytes and encoding.unpackItems(records.member, bytes) or nil
end

function debounce.setMembers(m, members)
  local packed = {}
  for i, member in ipairs(members) do
    packed[i] = encoding.packItem(records.member, member)
  end
  payloads.set(m, table.concat(packed), MERGED_FORM)
  setNote(m, "sealed", true)
end

-- countThatFit says how many payloads of these sizes make a JSON array within the size limit.
-- The first always fits.
function debounce.countThatFit(sizes)
  local limit = rules.maxBytes > 0 and min(rules.maxBytes, call.maxMessageBytes) or call.maxMessageBytes
  local total = 1
  for i, size in ipairs(sizes) do
    total = total + size + 1
    if total > limit and i > 1 then
      return i - 1
    end
  end
  return #sizes
end

-- mergeable gives the head, and the messages behind it that can go with it.
local function mergeable(head)
  local waiting, sizes = { head }, { head[SIZE] }
  for _, m in ipairs(line.followers(head[KEY], MAX_MEMBERS - 1)) do
    if m[STATE] ~= "ready" or not canTakeOver(head, m) or expiry.hasPassed(m) then
      break
    end
    table.insert(waiting, m)
    table.insert(sizes, m[SIZE])
  end
  return { unpack(waiting, 1, debounce.countThatFit(sizes)) }
end

-- A batch expires with the first of its messages to do so, or a retry could deliver that one late.
-- For the same reason that time no longer moves with the batch's own.
local function shareExpiry(head, m)
  if notes(m).expiresAt then
    head[NOTES].expireAfterMs = nil
  end
  if (notes(m).expiresAt or NEVER) < (head[NOTES].expiresAt or NEVER) then
    state.leave(head)
    head[NOTES].expiresAt = m[NOTES].expiresAt
    state.move(head, "ready", 0)
  end
end

-- seal ends a head's wait, at its first lease. With keep "all" it merges those behind it
-- into its payload. It says how many messages the head now stands for.
function debounce.seal(head)
  setNote(head, "since", nil)
  setNote(head, "sealed", true)
  if rules.keep ~= "all" then
    return 1
  end

  local waiting, payloadIds = mergeable(head), {}
  for i, m in ipairs(waiting) do
    payloadIds[i] = m[PAYLOAD_ID]
  end
  payloads.load(payloadIds)

  local members = {}
  for _, m in ipairs(waiting) do
    local bytes = payloads.of(m)
    if not bytes then
      attempts.giveUpUnreadable(m)
    else
      members[#members + 1] = { messageId = m[ID], form = notes(m).form or "", bytes = bytes }
      if m ~= head then
        shareExpiry(head, m)
        state.finish(m, "merged")
      end
    end
  end
  debounce.setMembers(head, members)
  setNote(head, "mergedAtSerial", nextSerial())
  return #waiting
end
