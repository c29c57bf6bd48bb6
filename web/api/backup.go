package api

import (
	"cmp"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/backup"
	"sluice/web/intake"
)

// maxStepBytes has room for a schedule whose data doubles as a string, and for any source.
const maxStepBytes = 4 * maxSettingsBytes

func (a *API) backupRoutes() []Route {
	return []Route{
		{fiber.MethodGet, "/export", operator, a.export},
		{fiber.MethodPost, "/restore", operator, a.restoreStep},
		{fiber.MethodPost, "/queues/:queue/restore", operator, a.restoreMessages},
	}
}

// restoreMessages answers as a batch does. A message whose id is there already is skipped.
func (a *API) restoreMessages(r *Request) error {
	const base64Growth = 2 // at most
	return publishEach(r, max(maxBatchBytes, base64Growth*r.MessageLimit()), (*backup.Message).Draft)
}

func (a *API) restoreStep(r *Request) error {
	var step backup.Step
	if err := r.decode(&step, maxStepBytes); err != nil {
		return err
	}
	if step.Job != nil {
		step.Jobs = append(step.Jobs, *step.Job)
	}
	if len(step.Jobs) > 0 {
		step.Job = &step.Jobs[0] // so that Kind judges the step
	}
	kind, err := step.Kind()
	if err = cmp.Or(step.Header.Check(), err); err != nil {
		return err
	}
	moved := func(origin string) string { return step.Header.Moved(origin, intake.Origin(r.Ctx)) }

	settings := (*queue.Settings)(step.Settings)
	restored := true
	switch {
	case settings != nil && step.Finish:
		restored, err = a.Broker.Backups.EndRestore(r.ctx(), step.Queue, step.Header.ID, *settings)
	case settings != nil:
		restored, err = a.Broker.Backups.BeginRestore(r.ctx(), step.Queue, step.Header.ID, *settings)
	case step.Target != nil:
		err = a.Dispatcher.Restore(r.ctx(), step.Queue, step.Target.Name, step.Target.Spec, moved)
	case step.Schedule != nil:
		schedule := step.Schedule.Schedule
		schedule.Name, schedule.NextAt = step.Schedule.Name, step.Schedule.NextRunAt
		err = a.Broker.Schedules.Restore(r.ctx(), step.Queue, schedule)
	case step.Job != nil:
		err = a.Broker.Backups.RestoreJobs(r.ctx(), step.Queue, jobsOf(step.Jobs))
	case step.Limit != nil:
		_, err = a.Broker.Limits.Save(r.ctx(), step.Limit.Name, step.Limit.LimitSettings)
	case step.Key != nil:
		err = a.Auth.RestoreKey(r.ctx(), *step.Key)
	case step.Connection != nil:
		err = a.Dispatcher.Connections.Restore(r.ctx(), step.Connection.Name, string(step.Connection.Spec))
	case step.Source != nil:
		step.Source.Origin = moved(step.Source.Origin)
		err = a.Sources().Restore(r.ctx(), *step.Source)
	default:
		err = queue.Invalid(kind, "This route does not take such a record. Messages go to /queues/{queue}/restore.")
	}
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, fiber.Map{"restored": restored})
}

func jobsOf(exported []backup.Job) []queue.Job {
	jobs := make([]queue.Job, len(exported))
	for i := range exported {
		jobs[i] = queue.Job(exported[i])
	}
	return jobs
}
