package io.github.nacron.e2e;

import jakarta.persistence.EntityManager;
import jakarta.persistence.LockModeType;
import jakarta.persistence.PersistenceContext;

class Jpa {
    @PersistenceContext
    EntityManager entities;

    /** Hibernate writes this within its commit, after its last flush. */
    void raiseVersion(String id) {
        entities.find(Versioned.class, id, LockModeType.OPTIMISTIC_FORCE_INCREMENT);
    }
}
