//go:build integration

package main

import (
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

// With autocommit off, a callback would be acknowledged and never committed.
func TestTheBridgesDSNSetsNothingOnTheServer(t *testing.T) {
	db, closeDB, err := openLedger("", testservers.MySQL(t).Create(t)+"&autocommit=0")
	if err != nil {
		t.Fatal(err)
	}
	defer closeDB()
	var autocommit int
	if err := db.Raw("SELECT @@autocommit").Scan(&autocommit).Error; err != nil || autocommit != 1 {
		t.Errorf("autocommit is %d; error %v", autocommit, err)
	}
}
