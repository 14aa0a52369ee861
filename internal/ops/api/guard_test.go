package api

import (
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

func TestWrongTokensAreLoggedAndSlowedAndLockNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testproc.Log
		a := Access{WriteToken: writeToken, Guard: NewGuard(slog.New(slog.NewTextHandler(&log, nil)))}
		try := func(token string) (admitted bool, took time.Duration) {
			start := time.Now()
			_, byHeader := a.Identify(localRequest("GET", "/", "", "Authorization", "Bearer "+token))
			byForm := a.SignIn(httptest.NewRecorder(), localRequest("POST", "/", ""), token, "")
			return byHeader == nil && byForm == nil, time.Since(start)
		}
		if admitted, took := try("nearly-" + writeToken); admitted || took != 2*wrongTokenDelay || !log.Holds("from=127.0.0.1") {
			t.Errorf("admitted: %t after %s, with the log %q", admitted, took, log.String())
		}

		var guessers sync.WaitGroup
		for range 2 * maxDelayed {
			guessers.Go(func() { try("guess") })
		}
		synctest.Wait()
		if admitted, took := try(writeToken); !admitted || took > 0 || a.Guard.delayed.Load() != maxDelayed {
			t.Errorf("beside %d waiting guessers, admitted: %t after %s", a.Guard.delayed.Load(), admitted, took)
		}
		guessers.Wait()
		time.Sleep(wrongTokenLogGap)
		try("guess")
		if text := log.String(); strings.Count(text, "\n") > 7 || !strings.Contains(text, "timesSinceLastLine=409") || strings.Contains(text, writeToken) {
			t.Errorf("the log is:\n%s", text)
		}
	})
}
