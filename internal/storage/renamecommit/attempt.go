package renamecommit

import (
	"context"
	"fmt"
	"path"
	"sync"

	"github.com/bobbin/bobbin/internal/storage/driver"
)

type attempt struct {
	output  *Output
	master  int
	dir     string
	created sync.Map // the names that Create was given
}

func (o *Output) NewAttempt(ctx context.Context, master int, id string) (driver.Attempt, error) {
	a := &attempt{output: o, master: master, dir: path.Join(o.masterDir(master), attemptsDir, id)}
	return a, o.explain(ctx, master, o.fs.Mkdir(ctx, a.dir))
}

func (a *attempt) Dir() string { return a.dir }

func (a *attempt) Create(ctx context.Context, name string) (driver.Writer, error) {
	o, full := a.output, path.Join(a.dir, name)
	if err := driver.MkdirBelow(ctx, o.fs, a.dir, path.Dir(full)); err != nil {
		return nil, o.explain(ctx, a.master, err)
	}
	a.created.Store(name, true)
	w, err := o.fs.Create(ctx, full)
	explain := func(err error) error { return o.explain(ctx, a.master, err) }
	if err != nil {
		return nil, explain(err)
	}
	return explainedWriter{w, explain}, nil
}

// explainedWriter serves file systems on which an open file, too, is lost with its directory.
type explainedWriter struct {
	driver.Writer
	explain func(error) error
}

func (w explainedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	return n, w.explain(err)
}

func (w explainedWriter) Close() error { return w.explain(w.Writer.Close()) }

func (a *attempt) Prepare(ctx context.Context) ([]driver.StagedFile, error) {
	var files []driver.StagedFile
	o := a.output
	err := driver.Walk(ctx, o.fs, a.dir, func(name string, info driver.Info) error {
		if info.Mode.IsDir() {
			return nil
		}
		if !info.Mode.IsRegular() {
			return fmt.Errorf("%s in the task's output directory is not a regular file", name)
		}
		files = append(files, driver.StagedFile{Name: []byte(name), Size: info.Size})
		if _, synced := a.created.Load(name); synced {
			return nil
		}
		return o.sync(ctx, path.Join(a.dir, name))
	})
	return files, o.explain(ctx, a.master, err)
}

func (a *attempt) Abort(ctx context.Context) error { return a.output.fs.RemoveAll(ctx, a.dir) }
