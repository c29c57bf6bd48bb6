-- Payloads are stored apart from their messages, and never decoded. New data or a replay
-- gets a new payload id, which is also the webhook-id that receivers see.
local stored = store.hash("payloads") -- payload id -> bytes

local function set(m, id, bytes, form)
  if m[PAYLOAD_ID] ~= "" then
    stored:set(m[PAYLOAD_ID], false)
  end
  m[PAYLOAD_ID], m[SIZE] = id, #bytes
  stored:set(id, bytes)
  if form or m[NOTES] then
    setNote(m, "form", form)
    setNote(m, "webhookId", nil)
  end
end

-- setFromCall gives a message the payload at a position of ARGV. The id ends in that
-- position, so the gateway knows its own payload, and need not be sent it back.
function payloads.setFromCall(m, position, form)
  set(m, call.nonce .. position, ARGV[position], form)
end

-- set gives a message a payload that the script has made or copied.
function payloads.set(m, bytes, form)
  call.madePayloads = true
  set(m, call.nonce .. "m" .. nextSerial(), bytes, form)
end

-- addFromCall and add store the body of an answer, and give its id.
function payloads.addFromCall(position)
  stored:set(call.nonce .. position, ARGV[position])
  return call.nonce .. position
end

function payloads.add(bytes)
  local id = call.nonce .. "m" .. nextSerial()
  stored:set(id, bytes)
  return id
end

-- cameWithCall never says so wrongly, but gives up once the script has made payloads of its own.
function payloads.cameWithCall(m)
  return stored.changed[m[PAYLOAD_ID]] and not call.madePayloads
end

function payloads.remove(id)
  if id ~= "" then
    stored:set(id, false)
  end
end

function payloads.load(ids)
  stored:load(ids)
end

function payloads.byId(id)
  return stored:get(id)
end

-- of gives a message's payload, or nil if that is missing or damaged.
function payloads.of(m)
  local bytes = m[PAYLOAD_ID] ~= "" and stored:get(m[PAYLOAD_ID])
  if not bytes or #bytes ~= m[SIZE] or encoding.isDamaged(bytes) then
    return nil
  end
  return bytes
end
