// Package faults holds only the fault suite: real dispatchers, executors, Nacos and MySQL, with one fault after
// another, and a checker that reads nothing but the task list, the business table and the ledger.
package faults
