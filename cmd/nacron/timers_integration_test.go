//go:build integration

package main

import (
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestTimersAreOperatedOnEachDatabase(t *testing.T) {
	t.Parallel()
	for _, server := range testservers.Databases(t) {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			operateTimers(t, startShopOn(t, server.Dialector(server.Create(t)), timerTasks))
		})
	}
}
