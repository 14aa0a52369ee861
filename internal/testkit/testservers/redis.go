package testservers

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// RedisKeys is one test's corner of the Redis server.
type RedisKeys struct {
	Addr     string
	Password string
	Prefix   string // ends in a colon
}

// Redis returns a fresh key prefix, and deletes the keys under it when the test ends.
func Redis(t testing.TB) RedisKeys {
	t.Helper()
	options, err := redis.ParseURL(variable(t, "NACRON_TEST_REDIS"))
	if err != nil || options.Username != "" || options.DB != 0 || options.TLSConfig != nil {
		t.Fatal("NACRON_TEST_REDIS must have the form redis://:password@127.0.0.1:6379")
	}
	keys := RedisKeys{Addr: options.Addr, Password: options.Password, Prefix: uniqueName() + ":"}
	client := keys.Client(t)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
		defer cancel()
		left, err := client.Keys(ctx, keys.Prefix+"*").Result()
		if must(t, err); len(left) > 0 {
			must(t, client.Del(ctx, left...).Err())
		}
	})
	return keys
}

// Client returns a new client, which is closed when the test ends.
func (k RedisKeys) Client(t testing.TB) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: k.Addr, Password: k.Password})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// StartRedis starts a private server with no password and these options, from the Redis that scripts/servers has
// installed.
func StartRedis(t testing.TB, options ...string) (addr string, process *testproc.Process) {
	t.Helper()
	installed, err := exec.LookPath("redis-server")
	if err != nil {
		installed, err = exec.LookPath("redis-check-rdb") // which is the server when it is called by that name
	}
	dir := t.TempDir()
	program := filepath.Join(dir, "redis-server")
	if err != nil || os.Symlink(installed, program) != nil {
		t.Fatal("Redis is not installed: " + howToRun)
	}
	addr = testproc.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	process = testproc.Start(t, "redis", nil, program, append([]string{"--bind", host, "--port", port, "--dir", dir, "--save", ""}, options...)...)
	process.Await("Ready to accept connections")
	return addr, process
}
