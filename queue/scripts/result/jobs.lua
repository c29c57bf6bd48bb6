-- A job counts a set of messages, and is reported once, when all of them have ended. One that has had no new message
-- for a day, or whose publisher says so, is closed. It expects no more, and its report says how many were missing.
--
-- A member's `job` note is {id, total, createdAt, counted}. createdAt tells its job from a later one of the same id,
-- and `counted` is the ending under which the job has counted it.
local WAIT_MS = 24 * 3600 * 1000 -- for a job's next message
local KEEP_MS = 24 * 3600 * 1000 -- once it has finished
local MAX_OPEN = 10000

local stored = store.hash("jobs", unpackValues, pack) -- id -> job
local orderOf = store.indexGroup("job-order") -- "open": (when it closes, id); "finished": (when it did, id)

local function listingOf(job)
  return orderOf(job.finishedAt and "finished" or "open"), pack(job.finishedAt or job.closesAt, job.id)
end

local function unlist(job)
  local index, entry = listingOf(job)
  index:remove(entry)
  queue.openJobs = queue.openJobs - (job.finishedAt and 0 or 1)
end

local function list(job)
  local index, entry = listingOf(job)
  index:add(entry)
  queue.openJobs = queue.openJobs + (job.finishedAt and 0 or 1)
  clock.sweepAt(job.finishedAt and job.finishedAt + KEEP_MS or job.closesAt)
  stored:set(job.id, job)
end

local function unended(job)
  return job.published - job.done - job.dead - job.deleted
end

local function finishIfOver(job)
  stored:set(job.id, job)
  if unended(job) > 0 or (job.published < job.total and not job.closed) then
    return
  end
  unlist(job)
  job.finishedAt = now
  list(job)
  outbox.report({ thenQueue = job.thenQueue, job = job })
end

local function closeAt(job, at)
  if at ~= job.closesAt then
    unlist(job)
    job.closesAt = at
    list(job)
  end
end

local function close(job)
  job.closed = job.published < job.total or nil
  closeAt(job, NEVER)
  finishIfOver(job)
end

local function create(id, total, thenQueue, createdAt)
  local job = {
    id = id, total = total, thenQueue = thenQueue, published = 0, done = 0, dead = 0, deleted = 0,
    createdAt = createdAt, closesAt = now + WAIT_MS,
  }
  list(job)
  return job
end

-- jobOf gives the job that a membership is of, if that is still stored.
local function jobOf(member)
  local job = member and stored:get(member.id)
  return job and job.createdAt == member.createdAt and job or nil
end

local function openJobOf(member)
  local job = jobOf(member)
  return job and not job.finishedAt and job or nil
end

-- refusal says why a publish with these notes cannot go ahead. `old` has those of a message that it replaces.
function jobs.refusal(own, old)
  local asked, current = own.job, openJobOf(old.job)
  if current and ((asked and asked.id ~= current.id) or (own.thenQueue or current.thenQueue) ~= current.thenQueue) then
    return "in_job"
  end
  local job = asked and stored:get(asked.id)
  if not job then
    return asked and queue.openJobs >= MAX_OPEN and "too_many_jobs"
  elseif job.total ~= asked.total or job.thenQueue ~= own.thenQueue then
    return "job_differs"
  elseif job == jobOf(old.job) then
    return nil
  elseif job.finishedAt or job.closed then
    return "job_closed"
  end
  return job.published >= job.total and "job_full"
end

-- inherit gives the membership that a message has after an upsert with these notes.
function jobs.inherit(own, old)
  local job = jobOf(old.job)
  local isOpen, isNamedAgain = job and not job.finishedAt, job and own.job and own.job.id == job.id
  if isOpen or isNamedAgain or not own.thenQueue then
    return old.job
  end
  return own.job
end

local function count(job)
  job.published = job.published + 1
  closeAt(job, job.published < job.total and now + WAIT_MS or NEVER)
  stored:set(job.id, job)
end

-- admit counts a message that has just been published, unless it is a member already.
function jobs.admit(m)
  local member = m[NOTES].job
  if not member.createdAt then
    local job = stored:get(member.id) or create(member.id, member.total, m[NOTES].thenQueue, now)
    member.createdAt = job.createdAt
    count(job)
  end
end

-- readmit is admit for a message from a backup. Its job's own record follows, in restoreJob.
function jobs.readmit(m)
  local member = m[NOTES].job
  if member.counted then
    return
  end
  local job = stored:get(member.id) or create(member.id, member.total, m[NOTES].thenQueue, member.createdAt)
  if job == openJobOf(member) and job.published < job.total then
    count(job)
  else
    member.counted = "deleted" -- the job here is another, or has accounted for all its messages
  end
end

-- revive takes back the count of a dead member that is to run again. A job that has finished stays as it was reported.
function jobs.revive(m)
  local member = m[NOTES].job
  local job = member.counted == "dead" and openJobOf(member)
  if job and job.dead > 0 then
    job.dead, member.counted = job.dead - 1, nil
    stored:set(job.id, job)
  end
end

-- noteEnd counts a member's ending: done, dead or deleted.
function jobs.noteEnd(m, ending)
  local member = m[NOTES].job
  if ending == "done" then
    jobs.revive(m) -- a late ack can end a dead message
  end
  local job = not member.counted and openJobOf(member)
  member.counted = member.counted or ending
  if job then
    job[ending] = job[ending] + 1
    finishIfOver(job)
  end
end

local function firstJobs(name, upTo)
  local found = {}
  for i, entry in ipairs(orderOf(name):upTo(upTo, STEP)) do
    local _, id = unpackValues(entry)
    found[i] = stored:need(id)
  end
  return found
end

function jobs.sweep()
  for _, job in ipairs(firstJobs("finished", now - KEEP_MS)) do
    unlist(job)
    stored:set(job.id, false)
  end
  clock.sweepAt(orderOf("finished"):firstRank() + KEEP_MS)
  if queue.openJobs > 0 and not rules.restoring then
    for _, job in ipairs(firstJobs("open", now)) do
      close(job)
    end
    clock.sweepAt(orderOf("open"):firstRank())
  end
end

-- closeJob {jobId}: the job expects no more messages. Outcomes: ok, no_job.
function operations.closeJob(o)
  local job = rules.upgraded and stored:get(o.jobId)
  if job and not job.finishedAt then
    close(job)
  end
  return { outcome = job and "ok" or "no_job" }
end

-- abandonJobs {}: finishes the open jobs of a queue that is about to be deleted, with the messages that have not
-- ended counted as deleted. It is repeated while its outcome is `more`.
function operations.abandonJobs()
  local open = queue.openJobs > 0 and firstJobs("open", NEVER) or EMPTY
  for _, job in ipairs(open) do
    job.deleted = job.deleted + unended(job)
    close(job)
  end
  return { outcome = #open == STEP and "more" or "ok" }
end

-- restoreJob {job}: gives a job the counts that a backup has for the members that had ended. The members that it has
-- brought back run again, even if they ended while the backup was being made, so their count comes first.
function operations.restoreJob(o)
  settings.upgrade()
  local saved = o.job
  local job = stored:get(saved.id) or create(saved.id, saved.total, saved.thenQueue, saved.createdAt)
  if job ~= openJobOf(saved) then
    return { outcome = "skipped" }
  end
  local published = min(saved.published, job.total)
  for _, ending in ipairs({ "dead", "deleted", "done" }) do
    local added = max(0, min(saved[ending] - job[ending], published - job.published))
    job[ending], job.published = job[ending] + added, job.published + added
  end
  if saved.finishedAt and unended(job) == 0 then
    unlist(job)
    job.finishedAt, job.closed = saved.finishedAt, saved.closed
    list(job)
  elseif saved.closed or job.published == job.total then
    close(job)
  else
    stored:set(job.id, job)
  end
  return { outcome = "ok" }
end
