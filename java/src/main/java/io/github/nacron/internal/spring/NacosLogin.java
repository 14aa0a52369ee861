package io.github.nacron.internal.spring;

import java.io.IOException;
import java.net.URI;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/** One attempt to log in, at each node in turn. Its errors never quote a reply, which could echo the password. */
final class NacosLogin {
    /** How it went, in the order of how much that says. */
    enum Result {
        NO_ANSWER,
        /** A node that has just started knows no user. */
        USER_UNKNOWN,
        REFUSED,
        GRANTED
    }

    // A wrong password gets HTTP 500 from many builds, as any other failure does, so their words must tell.
    private static final Pattern WRONG_PASSWORD = Pattern.compile("(?i)user not found|unknown user|bad credentials"),
            NO_SUCH_USER = Pattern.compile("(?i)user .+ not found");

    Result result = Result.NO_ANSWER;
    String token = "";

    NacosLogin(NacosApi nacos, String username, String password) {
        Map<String, String> form = new HashMap<>();
        form.put("username", username);
        form.put("password", password);
        for (URI server : nacos.servers) {
            Result here;
            try {
                here = at(nacos, server, form);
            } catch (IOException e) {
                continue;
            }
            result = here.compareTo(result) > 0 ? here : result;
            if (result == Result.GRANTED) {
                return;
            }
        }
    }

    private Result at(NacosApi nacos, URI server, Map<String, String> form) throws IOException {
        NacosApi.Reply reply = nacos.send("POST", server + "/v1/auth/users/login", form, "");
        boolean onV3 = false;
        if (reply.unknown() || reply.status == 500) { // on that route, Nacos 3 gives the same answer to every failure
            NacosApi.Reply second = nacos.send("POST", server + "/v3/auth/user/login", form, "");
            onV3 = !second.unknown();
            reply = onV3 ? second : reply;
        }
        token = reply.json().path("accessToken").asText();
        boolean failed = reply.status == 500;
        if (!token.isEmpty()) {
            return Result.GRANTED;
        } else if (!failed && !reply.denied()) {
            return reply.status > 501 ? Result.NO_ANSWER : Result.REFUSED;
        } else if (WRONG_PASSWORD.matcher(reply.body).find()
                // The exception that Nacos 3 throws for a wrong password has no message.
                || (onV3 ? failed && reply.body.contains("\"No message available\"") : reply.denied())) {
            return Result.REFUSED;
        }
        return reply.denied() || NO_SUCH_USER.matcher(reply.body).find() ? Result.USER_UNKNOWN : Result.NO_ANSWER;
    }
}
