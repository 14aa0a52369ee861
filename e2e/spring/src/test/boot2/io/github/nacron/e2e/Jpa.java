package io.github.nacron.e2e;

import javax.persistence.EntityManager;
import javax.persistence.LockModeType;
import javax.persistence.PersistenceContext;

class Jpa {
    @PersistenceContext
    EntityManager entities;

    /** Hibernate writes this within its commit, after its last flush. */
    void raiseVersion(String id) {
        entities.find(Versioned.class, id, LockModeType.OPTIMISTIC_FORCE_INCREMENT);
    }
}
