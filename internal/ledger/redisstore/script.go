package redisstore

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/internal/ledger"
)

// callTimeout bounds one call, so that a Redis that has gone silent is noticed.
const callTimeout = 5 * time.Second

//go:embed lua
var luaFiles embed.FS

func lua(name string) string {
	source, err := luaFiles.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err)
	}
	return string(source)
}

// script puts the prelude before body. Reads are scripts too, which no client sends to a replica.
func script(body string) *redis.Script { return redis.NewScript(lua("prelude") + body) }

// conn runs scripts on one environment's keys.
type conn struct {
	client redis.UniversalClient
	// prefix ends in the environment as a hash tag. With all keys in one slot of a cluster, one script can read a task
	// together with the leases and the horizon, and a failover takes all of them back to the same moment.
	prefix string
	self   *ledger.Process
	// lease gives each moment its grace.
	lease lease
}

// A key is a place in the list that every script gets. lua/prelude.lua says what each holds.
type key int

const (
	envKey key = iota
	leasesKey
	tasksKey
	sourcesKey
	waitingKey
	openKey
	prunerKey
	taskKey
	attemptsKey
	outcomesKey
	stretchesKey
	requestsKey
	requestedKey
	pendingKey
)

var keyNames = [...]string{"env", "leases", "tasks", "sources", "waiting", "open", "pruner",
	"task", "attempts", "outcomes", "stretches", "requests", "requested", "pending"}

// keys returns the environment's keys, and those of a task unless its ID is empty.
func (c *conn) keys(taskID string) []string {
	var keys []string
	for k, name := range keyNames {
		if key(k) < taskKey {
			keys = append(keys, c.prefix+name)
		} else if taskID != "" {
			keys = append(keys, c.prefix+name+":"+taskID)
		}
	}
	return keys
}

// ask is a script's argument.
type ask map[string]any

func text(number int64) string { return strconv.FormatInt(number, 10) }

// number reads what text wrote, or a score, which Redis may print with an exponent.
func number(text string) int64 {
	value, _ := strconv.ParseFloat(text, 64) // the scripts return nothing else where a number is due
	return int64(value)
}

// call runs a script, which returns lists of strings. After an error the script may have run, or may yet.
func (c *conn) call(ctx context.Context, script *redis.Script, keys []string, a ask) ([][]string, error) {
	a["retention"] = text(c.self.Retention.Milliseconds())
	argument, err := json.Marshal(a)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// By default go-redis does not let a context end its wait for a reply.
	replied := make(chan *redis.Cmd, 1)
	go func() { replied <- script.Run(ctx, c.client, keys, argument) }()
	var reply []any
	select {
	case cmd := <-replied:
		reply, err = cmd.Slice()
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		c.noteError(err)
		c.self.Health.NoteWrite(err)
		return nil, fmt.Errorf("redis: %w", err)
	}
	lists := make([][]string, len(reply))
	for i, list := range reply {
		if lists[i], err = stringsOf(list); err != nil {
			return nil, err
		}
	}
	return lists, nil
}

func stringsOf(list any) ([]string, error) {
	cmd := redis.NewCmd(context.Background())
	cmd.SetVal(list)
	return cmd.StringSlice()
}
