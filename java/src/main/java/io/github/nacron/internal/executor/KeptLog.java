package io.github.nacron.internal.executor;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.io.ByteArrayOutputStream;
import java.sql.SQLException;
import java.util.Arrays;

/** Holds a handler's log and saves it, a second after it has grown and when it is closed. A write never waits for a save. */
final class KeptLog {
    /** A log that outgrows 32 KiB keeps this much of its start, and of its end. */
    private static final int HEAD_BYTES = 8 << 10, TAIL_BYTES = 24 << 10;

    interface Store {
        void save(String text) throws SQLException;
    }

    private final Threads threads;
    private final Store store;
    /** Keeps the saves in order, and guards {@link #saved}. */
    private final Object saving = new Object();

    private long saved;

    private final ByteArrayOutputStream first = new ByteArrayOutputStream();
    /** Grows to twice {@link #TAIL_BYTES} before it is cut, so that a line does not cost a copy of it. */
    private final ByteArrayOutputStream last = new ByteArrayOutputStream();
    /** Counts every byte that was written. */
    private long size;

    private boolean due, closed;

    KeptLog(Threads threads, Store store) {
        this.threads = threads;
        this.store = store;
    }

    synchronized void write(String line) {
        byte[] bytes = line.getBytes(UTF_8);
        int toHead = Math.min(bytes.length, HEAD_BYTES - first.size());
        int toTail = Math.min(bytes.length - toHead, TAIL_BYTES);
        first.write(bytes, 0, toHead);
        if (last.size() + toTail > 2 * TAIL_BYTES) {
            byte[] tail = tail();
            last.reset();
            last.write(tail, 0, tail.length);
        }
        last.write(bytes, bytes.length - toTail, toTail);
        size += bytes.length;
        saveSoon();
    }

    private byte[] tail() {
        return Arrays.copyOfRange(last.toByteArray(), Math.max(0, last.size() - TAIL_BYTES), last.size());
    }

    private synchronized void saveSoon() {
        if (due || closed) {
            return;
        }
        due = true;
        threads.after(1000, () -> {
            synchronized (this) {
                due = false;
            }
            if (Failure.in(this::flush) != null) {
                saveSoon();
            } // close reports an error that lasts
        });
    }

    void close() throws SQLException {
        synchronized (this) {
            closed = true;
        }
        flush();
    }

    private void flush() throws SQLException {
        synchronized (saving) {
            long written;
            String text;
            synchronized (this) {
                written = size;
                text = text();
            }
            if (written > saved) {
                store.save(text);
                saved = written;
            }
        }
    }

    /** Cuts between lines, unless that would leave nothing of the start or the end. */
    private String text() {
        byte[] head = first.toByteArray(), tail = tail();
        if (size == head.length + tail.length) {
            byte[] whole = Arrays.copyOf(head, head.length + tail.length);
            System.arraycopy(tail, 0, whole, head.length, tail.length);
            return new String(whole, UTF_8);
        }
        String start = Text.wholeCharacters(head), end = Text.wholeCharacters(tail);
        start = start.contains("\n") ? start.substring(0, start.lastIndexOf('\n') + 1) : start;
        end = end.indexOf('\n') == end.length() - 1 ? end : end.substring(end.indexOf('\n') + 1);
        return start + (start.endsWith("\n") ? "[" : "\n[") + (size - Text.bytes(start) - Text.bytes(end))
                + " bytes are only in the service's own log]\n" + end;
    }
}
