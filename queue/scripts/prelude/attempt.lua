-- What the transitions that end a lease have in common. Their operations are
-- {name, id, new data, token, milliseconds, verdict, status, response, advice, retry wait}.
local OP_TOKEN, OP_MS, OP_VERDICT, OP_STATUS, OP_RESPONSE, OP_ADVICE, OP_RETRY_IN = 4, 5, 6, 7, 8, 9, 10

local LOG_LENGTH, LOG_FIELDS = 20, 6

local function logAttempt(m, verdict, status, response)
  local log = m[LOG]
  if log ~= "" then
    local fields = { unpacked(log) }
    if #fields >= LOG_LENGTH * LOG_FIELDS then log = pack(unpack(fields, LOG_FIELDS + 1)) end
  end
  m[LOG] = log .. pack(m[UPDATED], m[CONSUMER], verdict, status, now - m[UPDATED], response)
end

-- onLease makes a transition that runs only for the holder of a live lease. An
-- empty token stands for whoever holds it.
local function onLease(transition)
  return function(o)
    local m, token = messages:get(o[2]), o[OP_TOKEN]
    if not m then return receipt("no_message") end
    if m[STATE] ~= "unacked" then return receipt("not_leased", m) end
    if token ~= "" and token ~= m[TOKEN] then return receipt("lease_lost", m) end
    return transition(m, o, consumers:get(m[CONSUMER])) or receipt("ok", m)
  end
end

-- endLease frees the slot and logs the attempt. The token stays valid for a late
-- ack unless the caller clears it.
local function endLease(m, verdict, status, response)
  logAttempt(m, verdict, status, response)
  freeSlot(m)
  lift(m)
  m[RENEWED] = false
  if m[NOTES] then m[NOTES].later, m[NOTES].retryIn, m[NOTES].adopter = nil, nil, nil end
  news.stirred = true
end

-- settle ends a lease on its holder's word.
local function settle(m, o)
  endLease(m, o[OP_VERDICT], o[OP_STATUS], o[OP_RESPONSE])
  m[TOKEN] = ""
end

local function setDeadline(m, deadline)
  move(m, "unacked", deadline)
  watchDeadline(deadline)
end

-- grant puts a waiting message under a lease held by consumer c, which the caller saves.
local function grant(m, c, token, leaseMs)
  m[TOKEN], m[CONSUMER], m[RENEWED], m[UPDATED] = token, c.id, leaseMs == 0, now
  c.held = c.held + 1
  setDeadline(m, now + (leaseMs == 0 and RENEWED_MS or leaseMs))
end
