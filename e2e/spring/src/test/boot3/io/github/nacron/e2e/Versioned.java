package io.github.nacron.e2e;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Version;

@Entity(name = "versioned")
public class Versioned {
    @Id
    String id;

    int balance;

    @Version
    int version;
}
