package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"sluice/web/client"
	"sluice/web/words"
)

type exportCommand struct {
	File string `arg:"" optional:"" default:"-" help:"Where to write it. By default, standard output."`

	clientFlags
}

func (c *exportCommand) Run(ctx context.Context) error {
	if c.File == "-" && IsTerminal(os.Stdout) {
		return exitWith(exitUsage, "a backup holds secrets, so it is not written to a terminal; name a file")
	}
	return c.withSession(ctx, func(s session) error {
		if c.File != "-" {
			return c.exportToFile(ctx, s)
		}
		if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() {
			if err := os.Stdout.Chmod(0o600); err != nil {
				return fmt.Errorf("keep the backup private: %w", err)
			}
		}
		counts, err := s.exportTo(ctx, os.Stdout)
		if err == nil {
			remark("Exported %s.", contents(counts))
		}
		return err
	})
}

// exportToFile replaces an earlier backup only with a whole one.
func (c *exportCommand) exportToFile(ctx context.Context, s session) error {
	if info, err := os.Stat(c.File); err == nil && !info.Mode().IsRegular() {
		return exitWith(exitBadInput, "%s is not a plain file; name one, or use standard output", c.File)
	}
	file, err := os.CreateTemp(filepath.Dir(c.File), filepath.Base(c.File)+".partial-") // only its owner can read it
	if err != nil {
		return err
	}
	counts, err := s.exportTo(ctx, file)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), c.File)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return s.report(map[string]any{"file": c.File, "exported": counts}, "Exported %s to %s.", contents(counts), c.File)
}

func (s session) exportTo(ctx context.Context, file io.Writer) (map[string]int, error) {
	out, bar := bufio.NewWriterSize(file, 256<<10), newProgress("Exporting", -1)
	counts, err := s.Export(ctx, io.MultiWriter(out, bar))
	if err = cmp.Or(err, out.Flush(), bar.Clear()); err != nil {
		return nil, fmt.Errorf("the export is not whole: %w", err)
	}
	return counts, nil
}

func contents(counts map[string]int) string {
	var parts []string
	for _, kind := range []string{"queue", "message", "target", "schedule", "source", "key", "connection"} {
		parts = append(parts, words.Plural(counts[kind], kind))
	}
	for _, kind := range []string{"limit", "job"} {
		if counts[kind] > 0 {
			parts = append(parts, words.Plural(counts[kind], kind))
		}
	}
	return strings.Join(parts, ", ")
}

type restoreCommand struct {
	File  string `arg:"" help:"The backup; - is standard input."`
	Check bool   `help:"Only check that the file is whole. It needs no gateway."`
	Again bool   `help:"Also restore queues that had this backup before. What they delivered since runs again."`

	clientFlags
}

func (c *restoreCommand) Run(ctx context.Context) error {
	in, err := openInput(ctx, c.File)
	if err != nil {
		return err
	}
	defer in.close()
	var counts map[string]int
	if err := in.read(ctx, "Checking", func(file io.Reader) (err error) {
		counts, err = client.CheckBackup(file)
		return err
	}); err != nil {
		return fmt.Errorf("nothing was restored from %s: %w", in.name, err)
	}
	if c.Check {
		return session{json: c.JSON}.report(map[string]any{"holds": counts}, "The backup is whole. It holds %s.",
			contents(counts))
	}

	return c.withSession(ctx, func(s session) error {
		var done client.Restored
		err := in.read(ctx, "Restoring", func(file io.Reader) (err error) {
			done, err = s.RestoreBackup(ctx, file, c.Again)
			return err
		})
		if err != nil && done.Counts["queue"] > 0 {
			return fmt.Errorf("the restore is not finished, and its queues stay paused until it is run again: %w", err)
		} else if err != nil {
			return err
		}
		left := ""
		if done.Present > 0 {
			left += fmt.Sprintf(" Kept %s that had the same id already.", words.Plural(done.Present, "message"))
		}
		if done.Finished > 0 {
			left += fmt.Sprintf(" Left %s that this backup was restored into before; --again restores those too.",
				words.Plural(done.Finished, "queue"))
		}
		return s.report(done, "Restored %s.%s", contents(done.Counts), left)
	})
}
