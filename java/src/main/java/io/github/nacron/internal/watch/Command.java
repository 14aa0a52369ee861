package io.github.nacron.internal.watch;

import io.github.nacron.internal.protocol.Text;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;

/** What one SQL statement does, as far as its words tell. It keeps none of the statement's values. */
public final class Command {
    public enum Kind {
        /** Leaves nothing behind: a query, a setting, or the making of a temporary table. */
        READ,
        /** Takes effect when its transaction commits. */
        WRITE,
        COMMIT,
        /** May take effect at once, as DDL or a procedure does. */
        OTHER
    }

    private static final Set<String> READS =
            setOf("select with show explain desc describe values table set use savepoint release rollback begin start");
    private static final Set<String> WRITES = setOf("insert update delete replace merge");
    private static final Set<String> BEFORE_TABLE = setOf("from join into update");
    private static final Set<String> MODIFIERS =
            setOf("into from table only ignore low_priority high_priority delayed quick if not exists");
    private static final Set<String> TEMPORARY = setOf("temp temporary");
    private static final Set<String> BEFORE_LOCK = setOf("for key in");
    private static final int MAX_NAME_BYTES = 200;

    public final Kind kind;
    /** The table that it writes or the procedure that it calls, in lower case, with any schema. Empty for a read. */
    public final String target;
    /** The tables that it names, without their schemas. */
    public final Set<String> tables = new LinkedHashSet<>();
    /** It takes row locks. */
    public final boolean locks;

    /** It makes or drops a temporary table. */
    public final boolean temporary;

    private final String verb;
    /** It may write more than its target. */
    private final boolean joins;

    private Command(List<String> words) {
        int at = verbAt(words);
        verb = word(words, at);
        temporary = TEMPORARY.contains(word(words, at + 1)) && (verb.equals("create") || verb.equals("drop"));
        if (WRITES.contains(verb)) {
            kind = Kind.WRITE;
        } else if (verb.equals("commit") || verb.equals("end")) {
            kind = Kind.COMMIT;
        } else {
            kind = READS.contains(verb) || temporary ? Kind.READ : Kind.OTHER;
        }
        do {
            at++;
        } while (MODIFIERS.contains(word(words, at)));
        target = kind == Kind.READ
                ? ""
                : Text.clip(verb.equals("delete") ? unaliased(words, at) : word(words, at), MAX_NAME_BYTES);
        tables.add(bare(target));
        boolean locking = kind != Kind.READ;
        for (int i = 0; i < words.size(); i++) {
            if (isLockClause(words, i)) {
                locking = true;
            } else if (BEFORE_TABLE.contains(words.get(i))) {
                tables.add(bare(word(words, i + 1)));
            }
        }
        tables.removeAll(Arrays.asList("", "("));
        locks = locking;
        int end = words.indexOf(verb.equals("update") ? "set" : "where");
        List<String> head = words.subList(0, end < 0 ? words.size() : end);
        boolean severalTables =
                (verb.equals("update") || verb.equals("delete")) && (head.contains("join") || head.contains(","));
        joins = severalTables
                || (words.get(0).equals("with")
                        && words.stream().filter(WRITES::contains).count() > 1);
    }

    /** A text may hold several statements. */
    static List<Command> parse(String sql) {
        List<Command> commands = new ArrayList<>();
        for (List<String> words : Words.of(sql)) {
            commands.add(new Command(words));
        }
        return commands;
    }

    /** After WITH, the verb is the first one that writes, if there is one. */
    private static int verbAt(List<String> words) {
        int first = 0;
        while (word(words, first).equals("(")) {
            first++;
        }
        for (int i = first; word(words, first).equals("with") && i < words.size(); i++) {
            if (WRITES.contains(words.get(i))
                    && !isLockClause(words, i)
                    && !word(words, i + 1).equals("(")) {
                return i;
            }
        }
        return first;
    }

    /** MySQL's DELETE may name its table by an alias, before the FROM that defines that. */
    private static String unaliased(List<String> words, int at) {
        for (int i = at + 2; word(words, at + 1).equals("from") && i < words.size(); i++) {
            int table = word(words, i - 1).equals("as") ? i - 2 : i - 1;
            if (words.get(i).equals(words.get(at)) && BEFORE_TABLE.contains(word(words, table - 1))) {
                return words.get(table);
            }
        }
        return word(words, at);
    }

    private static boolean isLockClause(List<String> words, int i) {
        String word = words.get(i);
        return (word.equals("update") || word.equals("share")) && BEFORE_LOCK.contains(word(words, i - 1));
    }

    private static String word(List<String> words, int i) {
        return i >= 0 && i < words.size() ? words.get(i) : "";
    }

    private static String bare(String table) {
        return table.substring(table.lastIndexOf('.') + 1);
    }

    private static Set<String> setOf(String words) {
        return new HashSet<>(Arrays.asList(words.split(" ")));
    }

    /** The names are in lower case. One without a schema stands for that table in any. */
    boolean writesOnly(Set<String> names) {
        return !joins && (names.contains(target) || names.contains(bare(target)));
    }

    @Override
    public String toString() {
        String what = Text.clip(verb, MAX_NAME_BYTES).toUpperCase(Locale.ROOT);
        return target.isEmpty() ? what : what + " " + target;
    }
}
