// Package simulation holds only tests. They run real planners against the model ledger in simulated time, with
// delay, loss, crashes, freezes, wrong clocks and edits, either as the stories in testdata tell or at random from a seed.
package simulation
