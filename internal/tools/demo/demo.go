// Package demo owns what "nacron demo" shows: a dispatcher, two executors and a shop, in one process on loopback.
// It uses the public packages as any program would.
package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/protocol"
)

const env = "demo"

//go:embed tasks.yaml
var firstTasks []byte

// Run plays the demo until ctx ends. The task file and the database are in dir, and are kept if they exist.
func Run(ctx context.Context, dir string, console net.Listener, out io.Writer) error {
	taskFile := filepath.Join(dir, "schedule-tasks-demo.yaml")
	if err := writeIfAbsent(taskFile, firstTasks); err != nil {
		return err
	}
	s, err := openShop(filepath.Join(dir, "demo.db"))
	if err != nil {
		return err
	}
	defer s.close()
	fmt.Fprintf(out, "A dispatcher and two executors close a shop's overdue orders, on SQLite. Ctrl-C stops them.\n"+
		"Each web order has a timer of its own, and a cron job searches for the others.\n"+
		"A workflow settles the day. One of its steps fails, and a retry resumes the rest.\n"+
		"The task list reloads when you save it: %s\nThe console is at http://%s/\n\n", taskFile, console.Addr())
	say := log.New(out, "", log.Ltime)
	secret := rand.Text()

	// The executors stop last, so that the dispatcher never finds them gone.
	executorCtx, stopExecutors := context.WithCancel(context.WithoutCancel(ctx))
	var executors errgroup.Group
	stop := func() error { stopExecutors(); return executors.Wait() }
	var (
		urls []string
		exec *executor.Executor // either can set timers, and both fire them
	)
	for _, name := range []string{"executor-a", "executor-b"} {
		var url string
		if exec, url, err = startExecutor(executorCtx, &executors, name, s, secret); err != nil {
			return errors.Join(err, stop())
		}
		urls = append(urls, url)
	}
	d, err := dispatcher.New(dispatcher.Config{Env: env, Secret: secret, TaskFile: taskFile,
		Executors: map[string][]string{"task-executor": urls}, Logger: plainLogger(say)})
	if err != nil {
		return errors.Join(err, stop())
	}
	pages, err := d.Console(dispatcher.ConsoleConfig{})
	if err != nil {
		return errors.Join(err, stop())
	}
	server := &http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go server.Serve(console) //nolint:errcheck // it ends with Close
	defer server.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.Run(ctx) })
	group.Go(func() error { return s.trade(ctx) })
	group.Go(func() error { return s.sellOnline(ctx, say, exec) })
	group.Go(func() error { operate(ctx, say, d, "http://"+console.Addr().String()); return nil })
	group.Go(func() error {
		return s.watch(ctx, say, func(batchID string) error { return repeat(say, urls, secret, batchID) })
	})
	if err := errors.Join(group.Wait(), stop()); err != nil {
		return err
	}
	return s.sumUp(out)
}

func writeIfAbsent(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

func startExecutor(ctx context.Context, group *errgroup.Group, name string, s *shop, secret string) (exec *executor.Executor, url string, err error) {
	exec, err = executor.New(executor.Config{Env: env, DB: s.db, Secret: secret, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, "", err
	}
	exec.Handle("closeTimeoutOrder", closeTimeoutOrder(name))
	exec.Handle("closeOrder", closeOrder(name))
	exec.Handle("settle", settle(name))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	server := &http.Server{Handler: exec, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	group.Go(func() error {
		defer server.Close()
		return exec.Run(ctx)
	})
	return exec, "http://" + listener.Addr().String(), nil
}

// repeat sends a batch ID that has run to both executors, as a second dispatcher or a network retry might.
func repeat(say *log.Logger, urls []string, secret, batchID string) error {
	id, err := protocol.ParseBatchID(batchID)
	if err != nil {
		return err
	}
	t := task.Default()
	t.ID, t.ExecutorMethod = id.TaskID, "closeTimeoutOrder"
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	client := remote.New(remote.Config{Secret: secret, Now: time.Now})
	for i, url := range urls {
		answer, err := client.At(url).Trigger(ctx, protocol.NewTrigger(t, id.TriggerTime))
		if err != nil {
			return err
		}
		verdict := "answered"
		if answer.Status == protocol.StatusDuplicated {
			verdict = "refused the repeat of"
		}
		say.Printf("executor-%c  %s %s: %s", 'a'+i, verdict, batchID, answer.Status)
	}
	return nil
}

// plainLogger writes the dispatcher's log between the demo's own lines.
func plainLogger(say *log.Logger) *slog.Logger {
	return slog.New(slog.NewTextHandler(prefixed{say}, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		switch a.Key {
		case slog.TimeKey, slog.LevelKey, "source", "checksum", "instance":
			return slog.Attr{}
		}
		return a
	}}))
}

type prefixed struct{ say *log.Logger }

func (p prefixed) Write(line []byte) (int, error) {
	p.say.Printf("dispatcher  %s", bytes.TrimPrefix(line, []byte("msg=")))
	return len(line), nil
}
