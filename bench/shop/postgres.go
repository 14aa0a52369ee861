//go:build postgres

package shop

import "gorm.io/driver/postgres"

// The driver is left out of the programs whose memory is measured.
func init() { dial = postgres.Open }
