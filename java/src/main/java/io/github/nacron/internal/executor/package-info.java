/**
 * Serves the protocol's routes, and owns the slots and the runs that are under way in this process. It knows nothing
 * of beans or servlets, and may import every package but spring.
 */
package io.github.nacron.internal.executor;
