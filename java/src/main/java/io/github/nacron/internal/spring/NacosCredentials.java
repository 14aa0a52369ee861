package io.github.nacron.internal.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.nacron.NacronProperties;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import org.springframework.util.StringUtils;

/** What a managed Nacos asks for: an access key's signature, and trust in its certificate. */
final class NacosCredentials {
    /** Null for the JVM's own. */
    final SSLSocketFactory sockets;

    private final String accessKey, secretKey;

    NacosCredentials(NacronProperties.Nacos p) {
        accessKey = p.getAccessKey();
        secretKey = p.getSecretKey();
        Misconfigured.unless(
                StringUtils.hasLength(accessKey) == StringUtils.hasLength(secretKey),
                "nacron.nacos.access-key and secret-key must be set together");
        sockets = StringUtils.hasText(p.getCaFile()) ? trusting(p.getCaFile()) : null;
    }

    private static SSLSocketFactory trusting(String file) {
        try (InputStream in = Files.newInputStream(Paths.get(file))) {
            KeyStore roots = KeyStore.getInstance(KeyStore.getDefaultType());
            roots.load(null, null);
            for (Certificate root : CertificateFactory.getInstance("X.509").generateCertificates(in)) {
                roots.setCertificateEntry("root" + roots.size(), root);
            }
            Misconfigured.unless(roots.size() > 0, "nacron.nacos.ca-file holds no PEM certificate");
            TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(roots);
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, trust.getTrustManagers(), null);
            return context.getSocketFactory();
        } catch (IOException | GeneralSecurityException e) {
            throw new Misconfigured("nacron.nacos.ca-file must be a file of PEM certificates: " + e, e);
        }
    }

    /** Returns the form of a request about a service, with the signature if there is a key. */
    Map<String, String> sign(Map<String, String> form, long now) {
        Map<String, String> signed = new HashMap<>(form);
        if (StringUtils.hasLength(accessKey)) {
            String data = now + "@@" + form.get("groupName") + "@@" + form.get("serviceName");
            try {
                Mac mac = Mac.getInstance("HmacSHA1");
                mac.init(new SecretKeySpec(secretKey.getBytes(UTF_8), "HmacSHA1"));
                signed.put("signature", Base64.getEncoder().encodeToString(mac.doFinal(data.getBytes(UTF_8))));
            } catch (GeneralSecurityException e) {
                throw new IllegalStateException("every JVM has HmacSHA1", e);
            }
            signed.put("ak", accessKey);
            signed.put("data", data);
        }
        return signed;
    }
}
