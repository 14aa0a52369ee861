//go:build integration

package compat_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/redisledger"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestOpensALedgerOfVersion1OnEachServer(t *testing.T) {
	t.Parallel()
	for _, server := range testservers.Databases(t) {
		t.Run(server.Name, func(t *testing.T) {
			checkLedger(t, server.Dialector("").Name()+".sql", func() store { return inSQL(t, server.Dialector(server.Create(t))) })
		})
	}
}

// The fixture has a command a line, with keys that lack their prefix.
func TestOpensALedgerOfFormat1InRedis(t *testing.T) {
	t.Parallel()
	checkLedger(t, "redis.jsonl", func() store {
		keys := testservers.Redis(t)
		client := keys.Client(t)
		dump := func() (lines string) {
			for _, key := range slices.Sorted(slices.Values(must(client.Keys(t.Context(), keys.Prefix+"*").Result()))) {
				for _, command := range commandsFor(t, client, key) {
					lines += string(must(json.Marshal(slices.Insert(command, 1, strings.TrimPrefix(key, keys.Prefix))))) + "\n"
				}
			}
			return lines
		}
		restore := func(lines string) {
			for line := range strings.Lines(lines) {
				var command []any
				must(0, json.Unmarshal([]byte(line), &command))
				command[1] = keys.Prefix + command[1].(string)
				must(client.Do(t.Context(), command...).Result())
			}
		}
		return store{executor.Config{Ledger: redisledger.NewWithPrefix(client, keys.Prefix)}, dump, restore}
	})
}

// commandsFor returns what writes a key again, without the key.
func commandsFor(t *testing.T, client *redis.Client, key string) (commands [][]string) {
	switch ctx := t.Context(); must(client.Type(ctx, key).Result()) {
	case "string":
		commands = append(commands, []string{"SET", must(client.Get(ctx, key).Result())})
	case "hash":
		for field, value := range must(client.HGetAll(ctx, key).Result()) {
			commands = append(commands, []string{"HSET", field, value})
		}
	case "set":
		commands = append(commands, append([]string{"SADD"}, must(client.SMembers(ctx, key).Result())...))
	default:
		for _, z := range must(client.ZRangeWithScores(ctx, key, 0, -1).Result()) {
			commands = append(commands, []string{"ZADD", strconv.FormatFloat(z.Score, 'f', -1, 64), z.Member.(string)})
		}
	}
	return commands
}
