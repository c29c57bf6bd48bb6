package queue

import (
	"cmp"
	"context"

	"sluice/queue/internal/commit"
)

// BeginRestore gives a queue the settings from a backup, and declares it if needed. The
// queue is then paused, and its delayed messages stay so, until [Broker.EndRestore] or any
// other change of its settings. It reports false, and changes nothing, if a restore of
// that backup has already ended in this queue.
func (b *Broker) BeginRestore(ctx context.Context, queue, backupID string, settings Settings) (bool, error) {
	settings.Paused = true
	return b.restoreSettings(ctx, queue, backupID, settings, true)
}

// EndRestore lets a queue run as its settings say. It reports false if that was already done.
func (b *Broker) EndRestore(ctx context.Context, queue, backupID string, settings Settings) (bool, error) {
	return b.restoreSettings(ctx, queue, backupID, settings, false)
}

func (b *Broker) restoreSettings(ctx context.Context, queue, backupID string, settings Settings, restoring bool) (bool, error) {
	if err := cmp.Or(CheckName("id", "Backup id", backupID), settings.check(queue, b.MaxMessageBytes)); err != nil {
		return false, err
	}
	if _, err := b.declare(ctx, queue, settings); err != nil {
		return false, err
	}
	fields := settings.fields()
	fields.Rules.Restoring, fields.BackupID = restoring, backupID
	result, err := b.doOne(ctx, commit.NewRequest(queue).Add("restoreSettings", fields), queue)
	return result.Outcome == "ok", err
}

// RestoreSchedule saves a schedule with its next run, so that one missed since fires, as after downtime.
func (b *Broker) RestoreSchedule(ctx context.Context, queue string, s Schedule) error {
	if s.NextAt == 0 || s.Paused {
		_, _, err := b.SaveSchedule(ctx, queue, s)
		return err
	}
	if err := cmp.Or(CheckQueue(queue), s.check(), CheckRange("nextRunAt", s.NextAt, 0, MaxInstant)); err != nil {
		return err
	}
	s.anchor(s.NextAt)
	_, err := b.storeSchedule(ctx, queue, s, s.NextAt, false)
	return err
}
