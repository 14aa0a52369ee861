package io.github.nacron.internal.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import io.github.nacron.NacronProperties;
import io.github.nacron.internal.work.Threads;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.UnaryOperator;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.util.StreamUtils;

/** Plays what the test builds of Nacos lack: the login of Nacos 2, a managed service, and a release without /v1. */
class NacosApiTest {
    private static final Map<String, String> FORM = Collections.singletonMap("port", "1");
    private static final String MASKED = "500 Handle API Compatibility failed",
            GRANT = "200 {\"accessToken\":\"s3cret\"}";

    private final List<HttpServer> servers = new ArrayList<>();
    private final NacronProperties.Nacos settings = new NacronProperties.Nacos();
    private volatile String valid;

    @AfterEach
    void stop() {
        servers.forEach(server -> server.stop(0));
    }

    /** Adds a node, which turns "METHOD path form bearer" into "status body". */
    private void node(HttpServer server, UnaryOperator<String> play) throws IOException {
        server.bind(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", exchange -> {
            String reply = play.apply(String.join(
                    " ",
                    exchange.getRequestMethod(),
                    exchange.getRequestURI().toString(),
                    StreamUtils.copyToString(exchange.getRequestBody(), UTF_8),
                    exchange.getRequestHeaders().getFirst("Authorization")));
            exchange.sendResponseHeaders(Integer.parseInt(reply.substring(0, 3)), 0);
            exchange.getResponseBody().write(reply.substring(4).getBytes(UTF_8));
            exchange.close();
        });
        server.start();
        servers.add(server);
        settings.setServerAddr(servers.stream()
                .map(s -> "127.0.0.1:" + s.getAddress().getPort())
                .collect(joining(",")));
    }

    private void node(UnaryOperator<String> play) throws IOException {
        node(HttpServer.create(), play);
    }

    private void nodeWithLogin(String oldRoute, String newRoute) throws IOException {
        node(request -> request.contains("/v1/auth")
                ? oldRoute
                : request.contains("/v3/auth")
                        ? newRoute
                        : request.endsWith("Bearer s3cret") ? "200 " + request : "403 no");
    }

    private NacosApi asUser() {
        settings.setUsername("me");
        settings.setPassword("hunter2");
        return new NacosApi(settings);
    }

    /** Only a parameter counts, and at a login it counts before the password. Other answers quote the request. */
    @Test
    void earlyNacos2TakesTheTokenAndItsSuccessor() throws IOException {
        node(request -> {
            boolean login = request.contains("/nacos/v1/auth/users/login");
            boolean admitted = request.contains("accessToken=") ? request.contains("accessToken=" + valid) : login;
            return (admitted ? "200 " : "403 ") + (login && admitted ? "{\"accessToken\":\"" + valid + "\"}" : request);
        });
        NacosApi nacos = asUser();
        for (String method : new String[] {"POST", "PUT", "DELETE"}) {
            valid = method + ".token";
            NacosApi.Reply reply = nacos.call(method, FORM, "/v1/ns/instance");
            assertThat(reply.status).isEqualTo(200);
            assertThat(reply.body).contains("port=1").doesNotContain(valid);
        }
    }

    @Test
    void onlyARefusalIsAWrongPassword() throws IOException {
        nodeWithLogin(MASKED, "500 Failed to obtain JDBC Connection");
        assertThatThrownBy(() -> asUser().call("PUT", FORM, "/v1/ns/instance"))
                .isInstanceOf(IOException.class)
                .isNotInstanceOf(NacosApi.Refused.class);
        nodeWithLogin(MASKED, "500 {\"message\":\"No message available\"}");
        assertThatThrownBy(() -> asUser().call("PUT", FORM, "/v1/ns/instance")).isInstanceOf(NacosApi.Refused.class);
        nodeWithLogin(MASKED, "403 Access Denied");
        nodeWithLogin(GRANT, "404 no");
        assertThat(asUser().call("PUT", FORM, "/v1/ns/instance").body)
                .contains("port=1")
                .doesNotContain("accessToken");
    }

    @Test
    void withoutTheOldRouteEveryNodeIsTold() throws IOException {
        List<String> told = new CopyOnWriteArrayList<>();
        for (String name : new String[] {"a", "b", "c"}) {
            node(request -> {
                if (request.contains("/v1/")) {
                    return "410 gone";
                }
                told.add(name + " " + request.split(" ")[0]);
                return name.equals("b") ? "503 starting" : "200 {\"code\":0}";
            });
        }
        settings.setService("orders");
        settings.setPort(1);
        OwnRegistration registration = new OwnRegistration(
                settings,
                new StandardEnvironment(),
                Collections.emptyMap(),
                new Threads(getClass().getClassLoader()));
        registration.start();
        registration.stop();
        assertThat(told).contains("a POST", "b POST", "c POST", "a DELETE", "b DELETE", "c DELETE");
    }

    /** The signature is HMAC-SHA1 in Base64, as in the SDKs of Nacos. */
    @Test
    void anAccessKeySignsTheService() {
        settings.setAccessKey("id");
        assertThatThrownBy(() -> new NacosCredentials(settings)).hasMessageContaining("together");
        settings.setSecretKey("secret");
        Map<String, String> form = new HashMap<>();
        form.put("groupName", "G");
        form.put("serviceName", "orders");
        assertThat(new NacosCredentials(settings).sign(form, 1000))
                .containsEntry("ak", "id")
                .containsEntry("data", "1000@@G@@orders")
                .containsEntry("signature", "0t7B3waGWu7rYlGI0TV7OQbKtYA=")
                .doesNotContainValue("secret");
    }

    @Test
    void tlsTrustsTheGivenAuthority(@TempDir Path dir) throws Exception {
        Path store = dir.resolve("store"), ca = dir.resolve("ca");
        List<String> keytool = new ArrayList<>(Arrays.asList(
                Paths.get(System.getProperty("java.home"), "bin", "keytool").toString(),
                "-keystore",
                store.toString()));
        Collections.addAll(
                keytool,
                "-genkeypair -keyalg EC -alias a -dname CN=a -ext san=ip:127.0.0.1 -storetype PKCS12 -storepass throwaway"
                        .split(" "));
        assertThat(new ProcessBuilder(keytool).start().waitFor()).isZero();
        KeyStore keys = KeyStore.getInstance("PKCS12");
        keys.load(new ByteArrayInputStream(Files.readAllBytes(store)), "throwaway".toCharArray());
        KeyManagerFactory managers = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        managers.init(keys, "throwaway".toCharArray());
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(managers.getKeyManagers(), null, null);
        HttpsServer server = HttpsServer.create();
        server.setHttpsConfigurator(new HttpsConfigurator(context));
        node(server, request -> "200 " + request);
        String address = settings.getServerAddr();

        settings.setServerAddr("https://" + address);
        assertThatThrownBy(() -> new NacosApi(settings).call("PUT", FORM, "/")).hasMessageContaining("ca-file");
        String encoded =
                Base64.getMimeEncoder().encodeToString(keys.getCertificate("a").getEncoded());
        Files.write(ca, Arrays.asList("-----BEGIN CERTIFICATE-----", encoded, "-----END CERTIFICATE-----"));
        settings.setServerAddr(address);
        settings.setCaFile(ca.toString());
        settings.setAccessKey("id");
        settings.setSecretKey("secret");
        assertThat(new NacosApi(settings).call("PUT", FORM, "/").body).contains("ak=id", "signature=");
    }
}
