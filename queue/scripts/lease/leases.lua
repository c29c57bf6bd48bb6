-- How a lease begins and ends. While it lasts, its message is unacked, ranked by its deadline,
-- and takes one of its consumer's slots.

function leases.setDeadline(m, deadline)
  state.move(m, "unacked", deadline)
  clock.watch(deadline)
end

-- begin puts a message under a lease of consumer c, which the caller saves. Without a
-- length the lease is a renewed one: it lasts for as long as its gateway renews it.
function leases.begin(m, c, token, lengthMs)
  m[TOKEN], m[CONSUMER_ID], m[RENEWED], m[UPDATED_AT] = token, c.id, not lengthMs, now
  if m[NOTES] then
    m[NOTES].unanswered = nil -- an older gateway ends a lease without clearing it
  end
  c.held = c.held + 1
  if rules.upgraded then
    groups.noteLease(m)
  end
  leases.setDeadline(m, now + (lengthMs or call.renewedLeaseMs))
end

function leases.freeSlot(m)
  local c = consumers.holderOf(m)
  c.held = c.held - 1
  if m[NOTES] and m[NOTES].group then
    groups.noteLeaseEnd(m)
  end
  if c.probe == m[ID] then
    c.probe = false
  end
  consumers.save(c)
end

function leases.closeUnlogged(m)
  if m[NOTES] then
    unanswered.forget(m, consumers.holderOf(m))
    m[NOTES].later, m[NOTES].adopter, m[NOTES].run = nil, nil, nil
  end
  leases.freeSlot(m)
  state.leave(m)
  m[RENEWED] = false
  call.mayHaveWork = true
end

-- close ends a lease and logs the attempt. The token stays valid for a late ack.
function leases.close(m, verdict, status, response)
  attempts.log(m, verdict, status, response)
  leases.closeUnlogged(m)
end

-- settle ends a lease on its holder's word, which is final.
function leases.settle(m, o)
  if o.answer and notes(m).keepResult then
    results.noteAnswer(m, o)
  end
  leases.close(m, o.verdict, o.status, o.response)
  m[TOKEN] = ""
end

-- lose ends a lease whose socket or gateway went away.
function leases.lose(m)
  leases.close(m, "lost")
  attempts.countLoss(m)
end

-- expire is for a lease whose deadline has passed.
function leases.expire(m)
  local c, retryInMs = consumers.holderOf(m), notes(m).retryIn
  if runs.isFollowed(m) then
    runs.offer(m)
  elseif m[RENEWED] and c.revision then
    attempts.log(m, "lost")
    unanswered.hold(m, c, "lost")
  elseif m[RENEWED] then
    leases.lose(m)
  elseif notes(m).unanswered then
    unanswered.finish(m)
  else
    if notes(m).later and c.revision then
      health.noteLapse(c)
    end
    leases.close(m, "expired")
    attempts.spend(m, retryInMs, "its lease expired")
  end
end

-- refusal gives the receipt for a caller who does not hold the message, or else nil.
-- Without a token, the caller stands for whoever holds it.
function leases.refusal(m, token)
  if not m then
    return { outcome = "no_message" }
  elseif m[STATE] ~= "unacked" then
    return state.receipt("not_leased", m)
  elseif token and token ~= m[TOKEN] then
    return state.receipt("lease_lost", m)
  end
  return nil
end

-- forHolder makes an operation that runs only for the holder of a live lease. Such operations take
-- {id, token, ms, retryInMs, verdict, status, response, advice, follower, answer, payloadAt}.
-- Outcomes: ok, no_message, not_leased, lease_lost, or what the transition gives.
function leases.forHolder(transition)
  return function(o)
    local m = messages:get(o.id)
    return leases.refusal(m, o.token) or transition(m, o, consumers.holderOf(m)) or state.receipt("ok", m)
  end
end
