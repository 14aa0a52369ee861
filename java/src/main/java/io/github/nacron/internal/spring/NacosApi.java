package io.github.nacron.internal.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.nacron.NacronProperties;
import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.work.Threads;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URLEncoder;
import java.security.cert.CertificateException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLHandshakeException;
import org.springframework.util.StreamUtils;
import org.springframework.util.StringUtils;

/** Calls Nacos's HTTP API, on whichever of its servers answers, and logs in where it must. */
final class NacosApi {
    private static final int TIMEOUT_MS = 2000, MAX_REPLY_BYTES = 64 << 10;

    /** Checking a password is costly for Nacos. */
    private static final int LOGIN_TIMEOUT_MS = 10_000;

    /** How long a node that has just started may take to know its users. */
    private static final int USERS_LOAD_IN_SECONDS = 8;

    static final class Reply {
        int status;
        String body;

        /** The route belongs to another version of Nacos. */
        boolean unknown() {
            return status == 404 || status == 410 || status == 501;
        }

        boolean denied() {
            return status == 401 || status == 403;
        }

        JsonNode json() {
            return body.startsWith("{") ? Json.read(body, JsonNode.class) : Json.read("{}", JsonNode.class);
        }
    }

    /** Nacos answered, and will not have it. */
    static final class Refused extends IOException {
        private static final long serialVersionUID = 1L;

        Refused(String why) {
            super(why);
        }
    }

    final List<URI> servers = new ArrayList<>();
    private final String username, password;
    private final NacosCredentials credentials;
    private String token = "";

    /** Whether Nacos's old routes take the token from a header. It is null until that has been seen. */
    private Boolean takesHeader;

    NacosApi(NacronProperties.Nacos p) {
        username = p.getUsername();
        password = p.getPassword();
        credentials = new NacosCredentials(p);
        String scheme = credentials.sockets == null ? "http://" : "https://";
        for (String address : StringUtils.tokenizeToStringArray(p.getServerAddr(), ",")) {
            Matcher m = Pattern.compile("(https?://)?([\\w.-]+|\\[[0-9a-fA-F:]+])(:[0-9]{1,5})?(/[\\w/-]*?)?/?")
                    .matcher(address);
            Misconfigured.unless(
                    m.matches(),
                    "nacron.nacos.server-addr must be host:port or a URL without a login, or several with commas");
            String port = m.group(3) != null ? m.group(3) : m.group(1) == null ? ":8848" : "";
            servers.add(URI.create((m.group(1) == null ? scheme : m.group(1))
                    + m.group(2)
                    + port
                    + (m.group(4) == null || m.group(4).equals("/") ? "/nacos" : m.group(4))));
        }
    }

    /** Asks the first server that can answer. */
    Reply call(String method, Map<String, String> form, String route) throws IOException {
        for (int left = servers.size() - 1; ; left--) {
            try {
                Reply reply = callAt(servers.get(0), method, form, route);
                if (reply.status < 500 || reply.unknown() || left == 0) {
                    return reply;
                }
            } catch (IOException e) {
                if (left == 0 || e instanceof Refused) {
                    throw e;
                }
            }
            Collections.rotate(servers, -1);
        }
    }

    Reply callAt(URI server, String method, Map<String, String> form, String route) throws IOException {
        Reply reply = authorized(method, server + route, form);
        if (reply.denied() && StringUtils.hasLength(username) && logIn()) {
            reply = authorized(method, server + route, form);
        }
        if (reply.denied()) {
            throw new Refused("Nacos refuses access: check nacron.nacos.username and password, or access-key and"
                    + " secret-key, and that they may write to the namespace");
        }
        return reply;
    }

    /** Returns false if Nacos refuses, and throws if it cannot tell now. */
    private boolean logIn() throws IOException {
        NacosLogin login = new NacosLogin(this, username, password);
        for (int left = USERS_LOAD_IN_SECONDS; login.result == NacosLogin.Result.USER_UNKNOWN && left > 0; left--) {
            Threads.pause(1000);
            login = new NacosLogin(this, username, password);
        }
        if (login.result == NacosLogin.Result.NO_ANSWER) {
            throw new IOException("no node of Nacos at " + servers + " can take a login now");
        }
        token = login.token;
        return login.result == NacosLogin.Result.GRANTED;
    }

    /** A header keeps the token out of access logs, but some releases of Nacos 2 read it only from the form. */
    private Reply authorized(String method, String url, Map<String, String> form) throws IOException {
        Map<String, String> signed = credentials.sign(form, System.currentTimeMillis());
        if (token.isEmpty() || !url.contains("/v1/")) {
            return send(method, url, signed, token);
        }
        if (!Boolean.FALSE.equals(takesHeader)) {
            Reply reply = send(method, url, signed, token);
            if (reply.status == 200) {
                takesHeader = true;
            }
            if (!reply.denied() || takesHeader != null) {
                return reply;
            }
        }
        signed.put("accessToken", token);
        Reply reply = send(method, url, signed, token);
        if (reply.status == 200) {
            takesHeader = false;
        }
        return reply;
    }

    Reply send(String method, String url, Map<String, String> form, String token) throws IOException {
        try {
            return exchange(method, url, form, token);
        } catch (IOException e) {
            if (e instanceof SSLHandshakeException && e.getCause() instanceof CertificateException) {
                throw new Refused("Nacos's certificate is not trusted: set nacron.nacos.ca-file, and use a name that is"
                        + " in the certificate (" + e.getMessage() + ")");
            }
            throw new IOException("Nacos does not answer at " + servers + ": " + e, e);
        }
    }

    private Reply exchange(String method, String url, Map<String, String> form, String token) throws IOException {
        StringJoiner encoded = new StringJoiner("&");
        for (Map.Entry<String, String> field : form.entrySet()) {
            if (field.getValue() != null) {
                encoded.add(field.getKey() + "=" + URLEncoder.encode(field.getValue(), "UTF-8"));
            }
        }
        boolean inBody = method.equals("POST");
        HttpURLConnection http = (HttpURLConnection)
                URI.create(inBody ? url : url + "?" + encoded).toURL().openConnection();
        http.setRequestMethod(method);
        http.setConnectTimeout(TIMEOUT_MS);
        http.setReadTimeout(url.endsWith("/login") ? LOGIN_TIMEOUT_MS : TIMEOUT_MS);
        http.setInstanceFollowRedirects(false);
        if (credentials.sockets != null && http instanceof HttpsURLConnection) {
            ((HttpsURLConnection) http).setSSLSocketFactory(credentials.sockets);
        }
        http.setRequestProperty("Accept", "*/*"); // the default asks for errors as HTML
        // Behind a load balancer, a kept connection would tie every beat to one node.
        http.setRequestProperty("Connection", "close");
        if (!token.isEmpty()) {
            http.setRequestProperty("accessToken", token);
            http.setRequestProperty("Authorization", "Bearer " + token);
        }
        if (inBody) {
            http.setDoOutput(true);
            http.setRequestProperty("Content-Type", "application/x-www-form-urlencoded; charset=UTF-8");
            try (OutputStream out = http.getOutputStream()) {
                out.write(encoded.toString().getBytes(UTF_8));
            }
        }
        Reply reply = new Reply();
        reply.status = http.getResponseCode();
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        try (InputStream in = reply.status < 400 ? http.getInputStream() : http.getErrorStream()) {
            if (in != null) {
                StreamUtils.copyRange(in, body, 0, MAX_REPLY_BYTES);
            }
        }
        reply.body = new String(body.toByteArray(), UTF_8);
        if (!token.isEmpty()) { // an error may quote the request, and is logged
            reply.body = reply.body.replace(token, "***");
        }
        return reply;
    }
}
