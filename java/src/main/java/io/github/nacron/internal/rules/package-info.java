/**
 * The ledger's rules: who may start an attempt, what a failure costs, which schedule is in force. It does no I/O and
 * reads no clock. Go and Java executors share a ledger, so these are the rules of internal/ledger/rules, whose
 * comments say what each protects. Both languages play the vectors in that package's testdata, so change the two
 * together. It imports only the protocol.
 */
package io.github.nacron.internal.rules;
