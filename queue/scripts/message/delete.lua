-- delete {id, payloadId, state}: erases a message that is not leased. A bulk caller names the
-- payload and the state that it saw, so that a message which has changed since is left alone.
-- Outcomes: ok, no_message, leased.
function operations.delete(o)
  local m = messages:get(o.id)
  if not m or (o.state and (m[STATE] ~= o.state or m[PAYLOAD_ID] ~= o.payloadId)) then
    return { outcome = "no_message" }
  end
  if m[STATE] == "unacked" then
    return state.receipt("leased", m)
  end
  state.finish(m, "deleted")
  return { outcome = "ok" }
end
