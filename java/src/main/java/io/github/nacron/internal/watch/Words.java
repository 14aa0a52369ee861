package io.github.nacron.internal.watch;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Splits SQL into statements, and those into lower-case words, commas and opening brackets. It drops everything else. */
final class Words {
    /** Bounds the memory for a statement with many values. What tells its kind comes early. */
    private static final int MAX_WORDS = 2000;

    private final String sql;
    private int at;

    private Words(String sql) {
        this.sql = sql;
    }

    static List<List<String>> of(String sql) {
        List<List<String>> statements = new ArrayList<>();
        for (Words text = new Words(sql); text.at < sql.length(); text.at++) {
            List<String> words = text.statement();
            if (!words.isEmpty()) {
                statements.add(words);
            }
        }
        return statements;
    }

    private List<String> statement() {
        List<String> words = new ArrayList<>();
        while (at < sql.length() && sql.charAt(at) != ';') {
            char c = sql.charAt(at);
            String word = null;
            if (sql.startsWith("/*", at)) {
                skipPast("*/");
            } else if (sql.startsWith("--", at) || (c == '#' && (words.isEmpty() || sql.startsWith("# ", at)))) {
                skipPast("\n");
            } else if (c == '\'') {
                skipText();
            } else if (isInName(c)) {
                word = name();
            } else {
                word = c == '(' ? "(" : c == ',' ? "," : null;
                at++;
            }
            if (word != null && words.size() < MAX_WORDS) {
                words.add(word);
            }
        }
        return words;
    }

    private static boolean isInName(char c) {
        return Character.isLetterOrDigit(c) || "_$.`\"".indexOf(c) >= 0;
    }

    private String name() {
        int from = at;
        while (at < sql.length() && isInName(sql.charAt(at))) {
            char c = sql.charAt(at);
            if (c != '`' && c != '"') {
                at++;
            } else if (at == from || sql.charAt(at - 1) == '.') {
                skipPast(String.valueOf(c));
            } else {
                break;
            }
        }
        return sql.substring(from, at).replace("`", "").replace("\"", "").toLowerCase(Locale.ROOT);
    }

    private void skipText() {
        do {
            at += sql.charAt(at) == '\\' ? 2 : 1;
        } while (at < sql.length() && sql.charAt(at) != '\'');
        at++;
    }

    private void skipPast(String end) {
        int found = sql.indexOf(end, at + 1);
        at = found < 0 ? sql.length() : found + end.length();
    }
}
