package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Period;
import io.github.nacron.internal.protocol.Sync;
import java.util.ArrayList;
import java.util.List;

/** Merges what a dispatcher has seen of a task into the ledger, unless the ledger's is more recent. */
final class Reports {
    /** Bounds a task's row. Only a task that is stuck while its schedule is edited this many times gets here. */
    private static final int MAX_PERIODS = 256;

    private Reports() {}

    static void merge(TaskRow t, Sync.Report r, Moment m) {
        Period latest = last(r.periods);
        long confirmedAt = Math.min(latest.confirmedAt, m.now);
        if (t.list.isEmpty() && t.definition.equals(r.definition)) {
            t.list = r.list;
            t.storedAt = r.storedAt;
        }
        if (t.revision != 0 && !yields(t, r, confirmedAt)) {
            return;
        }
        List<Period> periods = t.periods.isEmpty() ? begin(t, r, m) : extend(t, r, m);
        periods.subList(0, Math.max(0, periods.size() - MAX_PERIODS)).clear();
        if (t.revision == 0
                || !t.definition.equals(r.definition)
                || !t.list.equals(r.list)
                || !periods.equals(t.periods)) {
            t.revise(m);
        }
        if (!periods.isEmpty() && t.next > last(periods).since && !last(periods).equals(last(t.periods))) {
            t.next = 0; // it was set by a schedule that has ended before it
        }
        t.periods = periods;
        t.definition = r.definition;
        t.confirmedAt = Math.max(t.confirmedAt, confirmedAt);
        t.list = r.list;
        t.storedAt = r.storedAt;
        if (!latest.schedule.isEmpty()) {
            t.source = r.source;
        }
        t.dropSettled();
    }

    /** Even a report that has lost supplies what an earlier one lacked. One of another definition would stop the timers. */
    static void takeEntry(Records rec, Sync.Report r) {
        if (r.entry != null && r.definition.equals(rec.task.definition)) {
            rec.task.entryOf = r.definition;
            rec.reported = r.entry;
        }
    }

    /** Goes by the versions where it can: a Nacos node that has lost its database goes on confirming an old one. */
    private static boolean yields(TaskRow t, Sync.Report r, long confirmedAt) {
        if (!r.over.isEmpty() && r.over.equals(t.list)) {
            return true;
        }
        boolean comparable = r.storedAt != 0
                && t.storedAt != 0
                && r.storedAt != t.storedAt
                && key(r.list).equals(key(t.list));
        return comparable ? r.storedAt > t.storedAt : confirmedAt > t.confirmedAt;
    }

    /** A "-" after a list's key says that it no longer has the task. */
    private static String key(String list) {
        return list.endsWith("-") ? list.substring(0, list.length() - 1) : list;
    }

    /** The periods of a task that has never had a schedule here. It owes nothing from before the first. */
    private static List<Period> begin(TaskRow t, Sync.Report r, Moment m) {
        List<Period> periods = new ArrayList<>();
        for (Period p : r.periods) {
            long since = Math.min(p.since, m.now);
            if (periods.isEmpty()) {
                if (p.schedule.isEmpty()) {
                    continue;
                }
                if (r.startAt > 0 && p.schedule.equals(last(r.periods).schedule)) {
                    since = Math.min(since, r.startAt - 1);
                }
                t.settled = since;
                t.reached = since;
            }
            follow(periods, Period.of(p.schedule, since, false));
        }
        return periods;
    }

    /** The ledger's periods, as far as they are certain, and the report's from there on. */
    private static List<Period> extend(TaskRow t, Sync.Report r, Moment m) {
        Period current = last(t.periods);
        long certain = Math.max(Math.max(t.confirmedAt, t.reached), current.since);
        List<Period> periods = new ArrayList<>(t.periods);
        boolean watched = false;
        for (Period p : r.periods) {
            boolean differs = !p.schedule.equals(current.schedule);
            if (differs && p.confirmedAt <= t.confirmedAt && p != last(r.periods)) {
                continue;
            }
            if (differs && !watched && !current.schedule.isEmpty()) {
                follow(periods, Period.of(current.schedule, certain, true));
            }
            watched = true;
            follow(periods, Period.of(p.schedule, Math.max(certain, Math.min(p.since, m.now)), false));
        }
        return periods;
    }

    /** Appends a period, leaving out those that are empty or that only continue the one before. */
    private static void follow(List<Period> periods, Period p) {
        if (!periods.isEmpty() && last(periods).since >= p.since) {
            p.since = periods.remove(periods.size() - 1).since;
        }
        if (periods.isEmpty() || !last(periods).schedule.equals(p.schedule) || last(periods).lapsed != p.lapsed) {
            periods.add(p);
        }
    }

    static Period last(List<Period> periods) {
        return periods.isEmpty() ? null : periods.get(periods.size() - 1);
    }
}
