package queue

import (
	"cmp"
	"context"

	"sluice/queue/internal/commit"
)

// BeginRestore gives a queue the settings from a backup, and declares it if needed. The
// queue is then paused, and its delayed messages stay so, until [Backups.EndRestore] or any
// other change of its settings. It reports false, and changes nothing, if a restore of
// that backup has already ended in this queue.
func (bs Backups) BeginRestore(ctx context.Context, queue, backupID string, settings Settings) (bool, error) {
	settings.Paused = true
	return bs.restoreSettings(ctx, queue, backupID, settings, true)
}

// EndRestore lets a queue run as its settings say. It reports false if that was already done.
func (bs Backups) EndRestore(ctx context.Context, queue, backupID string, settings Settings) (bool, error) {
	return bs.restoreSettings(ctx, queue, backupID, settings, false)
}

func (bs Backups) restoreSettings(
	ctx context.Context, queue, backupID string, settings Settings, restoring bool,
) (bool, error) {
	badID := CheckName("id", "Backup id", backupID)
	if err := cmp.Or(badID, settings.check(queue, bs.cfg.MaxMessageBytes)); err != nil {
		return false, err
	}
	if _, err := bs.queues().declare(ctx, queue, settings); err != nil {
		return false, err
	}
	fields := settings.fields()
	fields.Rules.Restoring, fields.BackupID = restoring, backupID
	result, err := bs.doOne(ctx, commit.NewRequest(queue).Add("restoreSettings", fields), queue)
	return result.Outcome == "ok", err
}

// Restore saves a schedule with its next run, so that one missed since fires, as after downtime.
func (ss Schedules) Restore(ctx context.Context, queue string, s Schedule) error {
	if s.NextAt == 0 || s.Paused {
		_, _, err := ss.Save(ctx, queue, s)
		return err
	}
	if err := cmp.Or(CheckQueue(queue), s.check(), CheckRange("nextRunAt", s.NextAt, 0, MaxInstant)); err != nil {
		return err
	}
	s.anchor(s.NextAt)
	_, err := ss.put(ctx, queue, s, s.NextAt, false)
	return err
}
