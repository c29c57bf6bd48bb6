local MAX_CONSUMERS = 1000
local MAX_WITHOUT_DEADLINE = 10

local function firstName(keyName, from)
  return store.namesIn(store.range(keyName, from or "-", "+", 1))[1]
end

-- nextIds names the first plain message, and the first of the next group in turn and of the first limited one.
local function nextIds()
  local ids = { firstName("ready") }
  if not encoding.isUpgraded(reply.rules) then
    return ids
  end
  reply.limitedGroup = firstName("limited")
  for _, group in pairs({ firstName("turns"), reply.limitedGroup }) do
    ids[#ids + 1] = firstName("grouped", "[" .. pack(group))
  end
  local packed = reply.limitedGroup and store.get("groups", reply.limitedGroup)
  reply.limitedBy = packed and unpackValues(packed)[records.group.limitedBy]
  return ids
end

-- stats {span}: the `settings`, the trend's `samples`, the `nextReady` messages, `nextDueAt`, a `limitedGroup`,
-- a few messages that are `heldWithoutDeadline`, and the listed `consumers` as {record, spec}.
function operations.stats(o)
  reply.settings, reply.samples = unpack(store.getAll("meta", { "settings", o.span }))
  reply.nextReady = {}
  for _, id in ipairs(nextIds()) do
    reply.nextReady[#reply.nextReady + 1] = store.get("messages", id) or nil
  end
  local nextDelayed = store.range("delayed", "-", "+", 1)[1]
  reply.nextDueAt = nextDelayed and (unpackValues(nextDelayed))
  local withoutDeadline = store.range("unacked", "[" .. pack(NEVER), "+", MAX_WITHOUT_DEADLINE)
  reply.heldWithoutDeadline = store.getAll("messages", store.namesIn(withoutDeadline))

  -- Targets are listed for ever, so from the end they come first.
  local ids = store.namesIn(store.range("roster", "+", "-", MAX_CONSUMERS, true))
  local consumerRecords, specs = store.getAll("consumers", ids), store.getAll("targets", ids)
  reply.consumers = {}
  for i = 1, #ids do
    reply.consumers[i] = { record = consumerRecords[i], spec = specs[i] }
  end
end
