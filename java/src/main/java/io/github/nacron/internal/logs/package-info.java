/**
 * Copies what a handler's thread logs into its run's log. Logback and Log4j 2 are optional, so each is named by one
 * class alone. It imports nothing else of the starter.
 */
package io.github.nacron.internal.logs;
