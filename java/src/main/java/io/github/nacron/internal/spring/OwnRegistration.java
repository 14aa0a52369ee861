package io.github.nacron.internal.spring;

import io.github.nacron.NacronProperties;
import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.work.Threads;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.DatagramSocket;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.URI;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.env.Environment;
import org.springframework.util.StringUtils;

/** Registers the executor in Nacos and keeps the entry alive, over HTTP, so that the starter needs no Nacos client. */
final class OwnRegistration {
    private static final Logger LOG = LoggerFactory.getLogger(OwnRegistration.class);
    private static final long BEAT_MS = 3000;
    private static final String V3 = "/v3/client/ns/instance", V1 = "/v1/ns/instance";
    private static final int NOT_REGISTERED_V1 = 20404, NOT_REGISTERED_V3 = 21003;

    /** With its group. */
    final String service;

    final String ip;

    private final NacosApi nacos;
    private final Environment environment;
    private final Threads threads;
    private final Map<String, String> form = new HashMap<>();
    private final CompletableFuture<Void> stopping = new CompletableFuture<>();
    private volatile CompletableFuture<Void> stopped = CompletableFuture.completedFuture(null);
    private boolean registered, onV3, failing, refused;

    OwnRegistration(NacronProperties.Nacos p, Environment environment, Map<String, String> metadata, Threads threads) {
        this.environment = environment;
        this.threads = threads;
        nacos = new NacosApi(p);
        String name = StringUtils.hasText(p.getService())
                ? p.getService()
                : environment.getProperty("spring.application.name");
        Misconfigured.unless(
                StringUtils.hasText(name),
                "set nacron.nacos.service or spring.application.name: it is the name that tasks give as executorService");
        service = name.contains("@@") ? name : "DEFAULT_GROUP@@" + name;
        ip = StringUtils.hasText(p.getIp()) ? p.getIp() : addressTowards(nacos.servers);
        form.put("namespaceId", p.getNamespace());
        form.put("groupName", service.split("@@", 2)[0]);
        form.put("serviceName", service.split("@@", 2)[1]);
        form.put("ip", ip);
        form.put("port", p.getPort() == null ? null : p.getPort().toString());
        form.put("weight", String.valueOf(p.getWeight()));
        form.put("ephemeral", "true");
        form.put("metadata", Json.write(metadata));
    }

    /** Connecting a datagram socket sends nothing. */
    private static String addressTowards(List<URI> servers) {
        for (URI server : servers) {
            try (DatagramSocket socket = new DatagramSocket()) {
                socket.connect(new InetSocketAddress(server.toURL().getHost(), 8848));
                if (!socket.getLocalAddress().isAnyLocalAddress()) {
                    return socket.getLocalAddress().getHostAddress();
                }
            } catch (IOException | UncheckedIOException e) {
                LOG.debug("No route to {}", server, e);
            }
        }
        return anyAddress();
    }

    /** A container's name does not resolve while it is down, and that must not stop the application. */
    private static String anyAddress() {
        try {
            for (NetworkInterface device : Collections.list(NetworkInterface.getNetworkInterfaces())) {
                for (InetAddress address : Collections.list(device.getInetAddresses())) {
                    if (device.isUp()
                            && address instanceof Inet4Address
                            && !address.isLoopbackAddress()
                            && !address.isLinkLocalAddress()) {
                        return address.getHostAddress();
                    }
                }
            }
        } catch (SocketException e) {
            throw new Misconfigured("cannot find this host's address: set nacron.nacos.ip", e);
        }
        return "127.0.0.1";
    }

    /** A refusal stops the application. A Nacos that is away does not: the executor registers when it is back. */
    void start() {
        form.computeIfAbsent("port", key -> environment.getProperty("local.server.port"));
        if (form.get("port") == null) {
            LOG.warn(
                    "The executor is not registered in Nacos, as the application has no web server of its own: set nacron.nacos.port");
            return;
        }
        try {
            keepUp();
        } catch (NacosApi.Refused e) {
            throw new Misconfigured(e.getMessage(), e);
        } catch (IOException | UncheckedIOException e) {
            complain(e);
        }
        stopped = new CompletableFuture<>();
        threads.start("nacos", this::run);
    }

    private void run() {
        while (!Threads.await(stopping, BEAT_MS)) {
            try {
                keepUp();
            } catch (IOException | RuntimeException e) {
                complain(e);
            }
        }
        try {
            expect(onV3 ? atEveryNode("DELETE", form) : nacos.call("DELETE", form, V1));
            LOG.info("The executor has left Nacos");
        } catch (IOException | RuntimeException e) {
            LOG.warn("Could not deregister from Nacos: {}", e.getMessage());
        }
        stopped.complete(null);
    }

    private void keepUp() throws IOException {
        if (registered && beat()) {
            failing = false;
            return;
        }
        registered = false;
        // Only the old route takes a request to the node that is responsible for the instance.
        NacosApi.Reply reply = nacos.call("POST", form, V1);
        onV3 = reply.unknown();
        expect(onV3 ? atEveryNode("POST", form) : reply);
        registered = true;
        failing = false;
        LOG.info("The executor is registered in Nacos as {} at {}:{}", service, ip, form.get("port"));
    }

    /**
     * On the new route a node keeps an instance to itself unless it is responsible for it, so each is told. The reply is
     * one that says that a node lacks the instance, or else a good one if there is any.
     */
    private NacosApi.Reply atEveryNode(String method, Map<String, String> form) throws IOException {
        NacosApi.Reply telling = null;
        IOException silence = null;
        for (URI server : nacos.servers) {
            try {
                NacosApi.Reply reply = nacos.callAt(server, method, form, V3);
                if (telling == null || telling.status != 200 || lacksInstance(reply)) {
                    telling = reply;
                }
            } catch (IOException e) {
                silence = silence instanceof NacosApi.Refused ? silence : e;
            }
        }
        if (telling == null) {
            throw silence;
        }
        return telling;
    }

    private static boolean lacksInstance(NacosApi.Reply reply) {
        int code = reply.json().path("code").asInt();
        return code == NOT_REGISTERED_V1 || code == NOT_REGISTERED_V3;
    }

    private static void expect(NacosApi.Reply reply) throws IOException {
        if (reply.status != 200 || reply.json().path("code").asInt() != 0) {
            String why = "Nacos answered " + reply.status + ": " + Text.clip(reply.body, 300);
            throw reply.status == 400 ? new NacosApi.Refused(why) : new IOException(why);
        }
    }

    /** Reports whether Nacos still has the entry. It forgets all when it restarts. */
    private boolean beat() throws IOException {
        Map<String, String> beat = new HashMap<>(form);
        beat.put("heartBeat", "true");
        NacosApi.Reply reply = onV3 ? atEveryNode("POST", beat) : nacos.call("PUT", beat, V1 + "/beat");
        return reply.status == 200 && !lacksInstance(reply);
    }

    private void complain(Exception e) {
        boolean nowRefused = e instanceof NacosApi.Refused;
        if (!failing || nowRefused != refused) {
            LOG.warn("Cannot keep the executor registered, and will go on trying: {}", e.getMessage());
        }
        failing = true;
        refused = nowRefused;
    }

    void stop() {
        stopping.complete(null);
        Threads.await(stopped, 5000);
    }
}
