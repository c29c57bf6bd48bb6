package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// An input is a file that can be read twice: first to check it, and then to act on it.
type input struct {
	file      *os.File
	name      string
	size      int64
	temporary bool
}

// openInput opens a file, or standard input for "-". What comes through a pipe is kept in a temporary file.
func openInput(ctx context.Context, path string) (_ *input, err error) {
	in := &input{file: os.Stdin, name: "standard input"}
	if path != "-" {
		if in.file, err = os.Open(path); err != nil {
			return nil, exitWith(exitBadInput, "%v", err)
		}
		in.name = path
		if info, err := in.file.Stat(); err == nil && info.Mode().IsRegular() {
			in.size = info.Size()
			return in, nil
		}
		defer in.file.Close() //nolint:errcheck // it is only read
	}

	stream := in.file
	if in.file, err = os.CreateTemp("", "sluice-input-"); err != nil {
		return nil, fmt.Errorf("keep a copy of %s: %w; set TMPDIR to a writable folder", in.name, err)
	}
	in.temporary = os.Remove(in.file.Name()) != nil // Windows keeps the name of an open file
	if in.size, err = io.Copy(in.file, interruptible(ctx, stream)); err != nil {
		in.close()
		return nil, fmt.Errorf("read %s: %w", in.name, err)
	}
	return in, nil
}

// interruptible ends with ctx even while a read is blocked, as one of standard input can be.
func interruptible(ctx context.Context, from io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, from)
		w.CloseWithError(err)
	}()
	return r
}

// read passes over the whole input, behind a progress bar.
func (in *input) read(ctx context.Context, doing string, use func(io.Reader) error) error {
	bar := newProgress(doing, in.size)
	err := use(io.TeeReader(interruptible(ctx, io.NewSectionReader(in.file, 0, in.size)), bar))
	return errors.Join(err, bar.Clear())
}

func (in *input) close() {
	_ = in.file.Close() // nothing in it is needed any more
	if in.temporary {
		_ = os.Remove(in.file.Name())
	}
}
