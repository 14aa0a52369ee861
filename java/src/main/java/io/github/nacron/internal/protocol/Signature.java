package io.github.nacron.internal.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** The value of a request's signature header. */
public final class Signature {
    public static final String HEADER = "Nacron-Signature";
    /** A signature that leaves the body out, with PREFACE for a method. */
    public static final String PREFACE = "Nacron-Preface";

    private static final long LIFE_SECONDS = 300;
    private static final String ALGORITHM = "HmacSHA256";
    private static final Pattern STAMP = Pattern.compile("[0-9]{1,12}");

    private final String stamp;
    private final String digest;

    /** Refuses what it can without the body, so that a stranger cannot keep a thread reading one. */
    public Signature(String header, long nowSeconds) {
        if (header == null || header.isEmpty()) {
            throw new Refusal(
                    Refusal.Code.UNSIGNED,
                    "the request has no " + HEADER + " header; give the caller the executor's secret");
        }
        Map<String, String> fields = new HashMap<>();
        for (String field : header.split(",")) {
            String[] pair = field.trim().split("=", 2);
            fields.put(pair[0], pair.length == 2 ? pair[1] : "");
        }
        stamp = fields.getOrDefault("t", "");
        digest = fields.getOrDefault("v1", "").toLowerCase(Locale.ROOT);
        if (!STAMP.matcher(stamp).matches() || digest.isEmpty()) {
            throw bad("the signature header is not t=<epoch seconds>,v1=<hex>");
        }
        long off = Math.abs(nowSeconds - Long.parseLong(stamp));
        if (off > LIFE_SECONDS) {
            throw bad("the signature's time is " + off + " s from the executor's clock, and the limit is "
                    + LIFE_SECONDS + " s; check both clocks");
        }
    }

    /** Refuses the request unless one of the secrets signed it. The target is the path and query as they were sent. */
    public void verify(List<String> secrets, String method, String target, byte[] body) {
        for (String secret : secrets) {
            if (MessageDigest.isEqual(
                    sign(secret, stamp, method, target, body).getBytes(UTF_8), digest.getBytes(UTF_8))) {
                return;
            }
        }
        throw bad("the signature does not match: the secrets differ, or a proxy or filter changed the path or body");
    }

    public static String sign(String secret, String stamp, String method, String target, byte[] body) {
        try {
            Mac mac = Mac.getInstance(ALGORITHM);
            mac.init(new SecretKeySpec(secret.getBytes(UTF_8), ALGORITHM));
            mac.update((stamp + "." + method + " " + target + ".").getBytes(UTF_8));
            return Text.hex(mac.doFinal(body), mac.getMacLength());
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    }

    private static Refusal bad(String why) {
        return new Refusal(Refusal.Code.BAD_SIGNATURE, why);
    }
}
