// Package doctor walks the path from the task lists to the ledgers as a dispatcher would, and says what is wrong
// and how to mend it. It changes nothing and runs no task.
//
// It may import the dispatcher and pkg/, but not the executor or the ledger: it sees those through their routes.
package doctor
