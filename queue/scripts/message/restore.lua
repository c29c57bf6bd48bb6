-- A backup holds its messages in no order. Each brings the numbers that ordered it, so the
-- queue comes out as it was, in whatever order they return.

local function moveBack(m, name, rank, serial)
  if serial then
    queue.serial = max(queue.serial, serial)
    state.indexNewlyReady() -- as this one may be older than they are
  end
  state.move(m, name, rank, serial)
end

-- rejoin lets a message be merged as before, without displacing or postponing another.
local function rejoin(m, place)
  line.insert(m, place)
  if not debounce.applies(m) then
    return
  end
  setNote(m, "since", m[CREATED_AT])
  local l = line.edit(m[KEY])
  local latest = l.latest and messages:get(l.latest)
  if not latest or latest[PLACE] < place then
    l.latest, l.latestAt = m[ID], m[CREATED_AT]
  end
end

local function putBack(m, origin, at)
  m[AVAILABLE_AT] = at
  if origin.dead then
    m[UPDATED_AT] = origin.deadAt or now
    moveBack(m, "dead", m[UPDATED_AT], origin.serial)
    return
  end
  if origin.place then
    rejoin(m, origin.place)
  end
  if origin.delayed or at > now then
    clock.sweepAt(at)
    moveBack(m, "delayed", at, origin.serial)
  elseif m[KEY] ~= "" and not origin.place then
    state.enqueue(m, at)
  else
    call.mayHaveWork = true
    moveBack(m, "ready", 0, origin.serial)
  end
end

-- enqueue ends the publish of a message that has had a life elsewhere.
function restore.enqueue(m, origin, at, keepsItsPlace)
  m[CREATED_AT], m[FIRST_LEASED_AT] = origin.createdAt or now, origin.firstLeasedAt
  m[DELIVERIES], m[SPENT], m[LOG] = origin.deliveries, origin.spent, origin.log
  setNote(m, "webhookId", origin.webhookId)
  if keepsItsPlace then
    putBack(m, origin, at)
  elseif origin.dead then
    state.finish(m, "dead", origin.reason)
  else
    state.enqueue(m, max(at, now))
  end
end
