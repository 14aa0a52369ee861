package io.github.nacron.internal.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CodingErrorAction;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.function.IntFunction;

/** Text as the protocol and the ledger measure it: in bytes of UTF-8. */
public final class Text {
    private Text() {}

    /** The order of the bytes, and so of the ledger's keys. {@link String#compareTo} has another beyond U+D7FF. */
    public static int compare(String x, String y) {
        for (int i = 0; i < Math.min(x.length(), y.length()); i++) {
            if (x.charAt(i) != y.charAt(i)) {
                return Integer.compare(x.codePointAt(i), y.codePointAt(i));
            }
        }
        return Integer.compare(x.length(), y.length());
    }

    /** Replaces each surrogate that has no partner. JSON can name one, and UTF-8 would make a question mark of it. */
    static String replaceHalves(String text, IntFunction<String> replacement) {
        StringBuilder whole = new StringBuilder(text.length());
        text.codePoints().forEach(c -> {
            if (Character.getType(c) == Character.SURROGATE) {
                whole.append(replacement.apply(c));
            } else {
                whole.appendCodePoint(c);
            }
        });
        return whole.toString();
    }

    public static int bytes(String text) {
        return text.getBytes(UTF_8).length;
    }

    /** Leaves out what a cut has left of a character. */
    public static String wholeCharacters(byte[] bytes) {
        CharBuffer text = CharBuffer.allocate(bytes.length);
        UTF_8.newDecoder().onMalformedInput(CodingErrorAction.IGNORE).decode(ByteBuffer.wrap(bytes), text, true);
        return new String(text.array(), 0, text.position());
    }

    /** Keeps at most that many bytes, and no half of a character. */
    public static String clip(String text, int limit) {
        byte[] bytes = text.getBytes(UTF_8);
        return bytes.length <= limit ? text : wholeCharacters(Arrays.copyOf(bytes, limit));
    }

    /** Like {@link #clip}, but leaves out the middle: an error's start says what failed, and its end has the root cause. */
    public static String abridge(String text, int limit) {
        String gap = " \u2026 ";
        byte[] bytes = text.getBytes(UTF_8);
        if (bytes.length <= limit) {
            return text;
        }
        int tail = bytes.length - (limit - limit / 2 - bytes(gap));
        return clip(text, limit / 2) + gap + wholeCharacters(Arrays.copyOfRange(bytes, tail, bytes.length));
    }

    /** Quotes the start of a caller's text for a message. */
    public static String quote(String text) {
        return Json.write(clip(text, 80));
    }

    public static byte[] sha256(String text) {
        try {
            return MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8));
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Writes the first {@code count} bytes as lower-case hexadecimal digits. */
    public static String hex(byte[] bytes, int count) {
        return String.format("%0" + 2 * count + "x", new BigInteger(1, Arrays.copyOf(bytes, count)));
    }
}
