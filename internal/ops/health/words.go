package health

import (
	"slices"

	"github.com/nacron/nacron/internal/base/phrase"
)

// Explain returns a cause as a catalogue can word it: why if there is one, or else what can be made of its English.
func Explain(why error, english string) error {
	if why != nil {
		return why
	}
	return Recognize(english)
}

// Recognize makes a phrase of a message that an executor, a ledger, the planner or the Nacos client has written in
// English. Any other text, such as a handler's own error, stays as it is.
func Recognize(text string) error { return written.Recognize(text) }

var written = slices.Concat(causes, attemptErrors)

var causes = phrase.Patterns{
	// Why a run is stuck.
	phrase.Known("attempt %s has ended (%s), and its handler has not returned. It has no transaction, so it holds " +
		"the task until it returns or the executor at %s is restarted"),
	phrase.Known("attempt %s has ended (%s), and its handler has not returned. It holds the task and a place under " +
		"its limit until it returns or the executor at %s is restarted"),
	phrase.Known("attempt %s has ended, and its handler has not returned. Its transaction is closed, but it keeps " +
		"a slot that other runs need, until it returns or the executor at %s is restarted"),
	phrase.Known("%s attempts have been made, and they keep being interrupted: %w"),

	// Why a ledger cannot be read.
	phrase.Known("it has no instance"),
	phrase.Known("it has yet to answer"),
	phrase.Known("its executors have no ledger"),
	phrase.Known("its executors are of a release without workflows"),
	phrase.Known("its executors have no timers: those need this release, and a ledger in the service's own SQL database"),
	phrase.Known("no answer within %s"),
	phrase.Known(`Get "%s": %w`),
	phrase.Known(`Post "%s": %w`),
	phrase.Known("no instance has the database that it has been using"),
	phrase.Known("this dispatcher cannot reach it: that takes one of its replicas, or a secret if it has none"),
	phrase.Known("the connection pool is exhausted: %w"),
	phrase.Known("all of its %s connections are in use"),
	phrase.Known("it gave no connection within %s ms"),
	phrase.Known("http%s: unavailable: the ledger is out of reach: %w"),

	// Why the planner holds a step back.
	phrase.Known("the results of its upstream runs are over the limit of 2 MiB together: keep large results in the database"),

	// Why a ledger refuses a cancel.
	phrase.Known("the ledger has pruned this run"),
	phrase.Known("this run has not started, or has no such shard"),
	phrase.Known("this run is not due yet, or its task is not in this ledger"),

	// Why a ledger keeps to another list.
	phrase.Known("this dispatcher does not fire %s tasks, such as %s: %w"),
	phrase.Known("this dispatcher does not fire %s: %w"),
	phrase.Known("another dispatcher runs it from another list, and that is still held"),
	phrase.Known("its ledger has it from a newer version of the list than Nacos serves here. If no Nacos node is stale, publish the list again"),

	// What is wrong with Nacos.
	phrase.Known("data ID %s: %w"),
	phrase.Known("cannot log in to Nacos at %s as %s: wrong username or password (%s)"),
	phrase.Known("Nacos gives this host a beta release, which is ignored in favour of the formal one: stop the beta, or publish it for all"),
	phrase.Known("Nacos gives this host a beta release, and the formal one cannot be read (%s): stop the beta, or publish it for all"),
	phrase.Known("a Nacos node serves an older version than its database has, so that one is used: check that every node reaches the database"),
	phrase.Known("a Nacos node serves an older version than the one stored at %s, and Nacos's database cannot be asked (%s): check that every node " +
		"reaches it. If the older version is meant, publish it again"),
}
