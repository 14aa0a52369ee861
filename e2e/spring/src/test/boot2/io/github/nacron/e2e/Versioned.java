package io.github.nacron.e2e;

import javax.persistence.Entity;
import javax.persistence.Id;
import javax.persistence.Version;

@Entity(name = "versioned")
public class Versioned {
    @Id
    String id;

    int balance;

    @Version
    int version;
}
