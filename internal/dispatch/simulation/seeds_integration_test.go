//go:build integration

package simulation

const defaultSeeds = 1000
