package health

import "github.com/nacron/nacron/internal/base/phrase"

// attemptErrors are what executors write into a ledger when an attempt fails. A sentence is its own code, since it is
// stored by programs of any release and language.
var attemptErrors = phrase.Patterns{
	// The Go executor and the starter.
	phrase.Known("timeout: the handler took longer than the task's timeoutMs of %s"),
	phrase.Known("timeout: the handler took longer than PostgreSQL's transaction_timeout: %w"),
	phrase.Known("part of the work may be committed, so it is not retried: %w"),
	phrase.Known("attempt %s committed some of its work before it was cut off"),
	phrase.Known("the transaction ended under the handler, which went on: a COMMIT or ROLLBACK does that, and on MySQL also DDL or a deadlock%s"),
	phrase.Known("the transaction ended under the handler, which went on. A COMMIT or ROLLBACK does that; on MySQL also DDL or a deadlock, " +
		"and on PostgreSQL any statement that fails: %w"),
	phrase.Known("could not begin a transaction: %w"),
	phrase.Known("could not begin a transaction within %s ms"),
	phrase.Known("could not read what earlier attempts have committed: %w"),
	phrase.Known("lost the database connection: %w"),
	phrase.Known("the connection no longer leads to the database's primary"),
	phrase.Known("the database is read-only, as during a switchover: %w"),
	phrase.Known("the database was away, as during a failover: %w"),
	phrase.Known("the database did not answer at the end of the transaction"),
	phrase.Known("the database has gone back, and lost steps that this attempt had committed"),
	phrase.Known("a deferred constraint has refused the work: %w"),
	phrase.Known("it has waited too long for a slot"),
	phrase.Known("the executor could not start a thread"),
	phrase.Known("the executor is shutting down"),
	phrase.Known("the executor could not renew its lease, so another may take the run over"),
	phrase.Known("the executor at %s stopped renewing its lease"),
	phrase.Known("the run was cancelled, or another attempt took it over"),
	phrase.Known("a later broadcast has replaced this one"),
	phrase.Known("no executor takes the run: %w"),
	phrase.Known("the attempt has ended"),
	phrase.Known("the ledger has gone back, and lost the record of how the attempt ended"),
	phrase.Known("the handler ended its goroutine without returning"),
	phrase.Known("could not record the work: %w"),
	phrase.Known("the database refused the COMMIT: %w"),
	phrase.Known("the COMMIT is in doubt: %w"),
	phrase.Known("the ledger has stopped"),
	phrase.Known("a statement failed, which aborts the transaction, and the handler went on: put a statement that may fail in tx.Transaction"),
	phrase.Known("the handler went on after a statement's context had ended the transaction"),
	phrase.Known("the executor ends this transaction: return nil to commit it, or an error to roll it back"),
	phrase.Known("the transaction has one connection: close the rows of the last query before the next statement"),
	phrase.Known("a query must not go on after a ROLLBACK: return an error to roll the transaction back"),
	phrase.Known("the handler wrote to a table whose engine has no transactions, such as MyISAM, and the rollback left that in place; make it " +
		"InnoDB"),
	phrase.Known("a statement of the handler's named a table whose engine has no transactions, such as MyISAM; make it InnoDB"),
	phrase.Known("the handler sent %s outside its transaction, where it commits by itself and waits for the transaction's own locks (%s): %w"),
	phrase.Known("write through tx, or with a context from executor.RepeatableWrites if the write may be repeated"),
	phrase.Known("nacron: the attempt has failed and may be retried, so this write is refused: %w"),
	phrase.Known("nacron: SQLite has one writer, so a write outside the handler's transaction would wait for ever: write through tx"),
	phrase.Known("nacron: could not record a write outside the handler's transaction: %w"),
	phrase.Known("a step's key is 1 to %s bytes, and %s is not"),
	phrase.Known("step \"%s\": %w"),
	phrase.Known("another step of this run is under way, and steps run one at a time"),
	phrase.Known("an earlier step failed: %w"),
	phrase.Known("the claim was in doubt: %w"),
	phrase.Known("executor: the result holds raw JSON that is not UTF-8"),
	phrase.Known("executor: Step cannot be used here: %w"),
	phrase.Known("it is for handlers registered with HandleWithoutTx"),
	phrase.Known("this executor's ledger is not in a SQL database"),
	phrase.Known("a broadcast has no ledger to record steps in"),
	phrase.Known("executor: the result cannot be written as JSON: %w"),
	phrase.Known("executor: the result is %s bytes of JSON, and the limit for this run is %s: store the data elsewhere and pass its key"),
	phrase.Known("params%s: the handler takes %s, and the task gives %s"),
	phrase.Known("params%s: the handler's %s has no such field"),

	// The starter.
	phrase.Known("the executor failed: %w"),
	phrase.Known("the handler threw something that could not be described"),
	phrase.Known("could not look for the step %s: %w"),
	phrase.Known("params%s: the handler's parameter has no such property"),
	phrase.Known("the transaction was marked rollback-only, as by a @Transactional method whose exception the handler caught"),
	phrase.Known("the transaction ended abnormally"),
	phrase.Known("the transaction manager did not commit"),
	phrase.Known("a beforeCompletion callback ended the transaction: %w"),
	phrase.Known("the pool has taken the connection back: raise its removeAbandonedTimeout above the task's timeoutMs"),
	phrase.Known("this escaped the transaction: %w. Then the attempt failed: %w. If such a write may be repeated, name its table in " +
		"repeatableWrites of @NacronTask"),
	phrase.Known("a method with REQUIRES_NEW or NOT_SUPPORTED, on a data source whose statements Nacron cannot see"),
	phrase.Known("a write to a table that cannot roll back, such as a MyISAM one (the server's warning 1196)"),
	phrase.Known("the handler blocks itself: %s on another connection, as in a REQUIRES_NEW method or a parallel stream, waits for a lock that " +
		"the handler's own transaction holds.%s Have that code join the transaction, or set transactional = false in @NacronTask and " +
		"call it outside any step"),
	phrase.Known("the handler has switched to the data source %s, but its transaction, or its step's, is in the ledger's database and cannot " +
		"follow. Either set transactional = false in @NacronTask and use that database outside any step, or give that work a " +
		"transaction of its own with REQUIRES_NEW"),

	// The bridge.
	phrase.Known("the job may or may not have done its work: the executor at %s is not running the job and has sent no result, as after a " +
		"restart"),
	phrase.Known("the job may or may not have done its work: the executor at %s refuses connections, and has sent no result"),
	phrase.Known("the job may or may not have done its work: the executor at %s does not answer, and has sent no result"),
	phrase.Known("the job may or may not have done its work, so it is not retried: the executor at %s sent a result that the bridge cannot " +
		"understand: %w"),
	phrase.Known("timeout: the handler reported a timeout of its own: %w"),
	phrase.Known("it has no message"),
	phrase.Known("the handler reported a failure, with no message"),
	phrase.Known("the job was not sent: %w"),
	phrase.Known("the executor says: %w"),
	phrase.Known("could not record the hand-over: %w"),
	phrase.Known("the bridge was held up for too long"),
	phrase.Known("the bridge's ledger has gone back, so the job may have run already: look in the executor's log before you retry it"),
	phrase.Known("no XXL-JOB executor of the app %s answers"),

	// These start with an argument, so they come after whatever may be wrapped around them.
	phrase.Known("%s on another connection, by the handler's thread"),
	phrase.Known("%s on another connection, by the thread %s"),
	phrase.Known("%s on another connection, in %s"),
	phrase.Known("%s, whose engine %s cannot roll back"),
	phrase.Known("%s went to another connection that is not in autocommit, and nothing has committed it. Put that work in a @Transactional " +
		"method for its own transaction manager"),
	phrase.Known("%s asks for the isolation level %s, and has joined the handler's transaction, whose level is lower. Set isolation = " +
		"Isolation.%s in @NacronTask"),
}
