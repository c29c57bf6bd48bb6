-- keepOutcome is for a message that keeps its result. Deleting one that is dead is no second ending.
local function keepOutcome(m, ending, reason, wasDead)
  ending = (ending == "done" or ending == "dead") and ending or "deleted"
  if wasDead and ending == "deleted" then
    results.forget(m[ID])
    return
  end
  if reason or ending ~= "dead" then
    results.keep(m, ending, reason)
  end
  if m[NOTES].job then
    jobs.noteEnd(m, ending)
  end
end

-- finish is the one place where a message ends. The ending is one of:
--
--   done        it was acked, and goes to the history
--   superseded  a newer message of its key displaced it, and it goes to the history
--   merged      its payload is now inside the first message of its key
--   deleted     it was erased on request
--   dead        it was given up, for the reason given, and is kept until it is replayed or deleted
--
-- A message that comes dead from a backup has no reason, and is not news.
function state.finish(m, ending, reason)
  if m[NOTES] and m[NOTES].keepResult then
    keepOutcome(m, ending, reason, m[STATE] == "dead")
  end
  state.leave(m)
  if m[PLACE] > 0 then
    line.leave(m)
  end

  if ending == "dead" then
    m[UPDATED_AT] = now
    state.move(m, "dead", now)
    if reason then
      queue.died = queue.died + 1
    end
    -- The death of an event raises none, or two queues could feed each other for ever.
    if reason and not notes(m).event then
      outbox.add({ type = "message.dead", messageId = m[ID], key = m[KEY], reason = reason })
    end
    return
  end

  messages:set(m[ID], false)
  if ending == "done" then
    queue.acked = queue.acked + 1
  elseif ending == "deleted" then
    queue.deleted = queue.deleted + 1
  end
  if rules.dedupeMs > 0 and (ending == "done" or ending == "merged") then
    dedupe.remember(m[ID], rules.dedupeMs)
  end
  if ending == "done" or ending == "superseded" then
    history.add(m)
  else
    payloads.remove(m[PAYLOAD_ID])
  end
end
