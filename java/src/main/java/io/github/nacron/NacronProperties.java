package io.github.nacron;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.LinkedHashMap;
import java.util.Map;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.convert.DurationUnit;

/** The {@code nacron.*} properties. */
@ConfigurationProperties("nacron")
public class NacronProperties {
    /** Whether this application is an executor. */
    private boolean enabled = true;

    /** Environment, such as "prod". Required. Environments that share a database do not see each other's runs. */
    private String env;

    /** Secret with which the dispatchers sign their requests. Required, unless allow-unsigned is set. */
    private String secret;

    /** Another secret that is accepted too, so that the secret can be changed without a pause. */
    private String otherSecret;

    /** In place of a secret, lets anyone who can reach the port run any handler. */
    private boolean allowUnsigned;

    /** Bean name of the transaction manager for handlers that name none. The ledger lives in its data source. */
    private String transactionManager;

    /**
     * How many handlers run at once. By default it is half of the connection pool, at most 32, and well within what the
     * database server has left. A number that is set is at most two fewer than the pool holds.
     */
    private Integer maxConcurrent;

    /** How long a shutdown waits for handlers before it rolls them back. */
    @DurationUnit(ChronoUnit.SECONDS)
    private Duration drainTimeout = Duration.ofSeconds(30);

    /** How long the ledger keeps a run. Older batch IDs are refused. */
    @DurationUnit(ChronoUnit.DAYS)
    private Duration retention = Duration.ofDays(7);

    /** Further Nacos metadata, which a task's tags and prefer are matched against. */
    private final Map<String, String> tags = new LinkedHashMap<>();

    private final Nacos nacos = new Nacos();

    public boolean isEnabled() {
        return enabled;
    }

    public void setEnabled(boolean enabled) {
        this.enabled = enabled;
    }

    public String getEnv() {
        return env;
    }

    public void setEnv(String env) {
        this.env = env;
    }

    public String getSecret() {
        return secret;
    }

    public void setSecret(String secret) {
        this.secret = secret;
    }

    public String getOtherSecret() {
        return otherSecret;
    }

    public void setOtherSecret(String otherSecret) {
        this.otherSecret = otherSecret;
    }

    public boolean isAllowUnsigned() {
        return allowUnsigned;
    }

    public void setAllowUnsigned(boolean allowUnsigned) {
        this.allowUnsigned = allowUnsigned;
    }

    public String getTransactionManager() {
        return transactionManager;
    }

    public void setTransactionManager(String transactionManager) {
        this.transactionManager = transactionManager;
    }

    public Integer getMaxConcurrent() {
        return maxConcurrent;
    }

    public void setMaxConcurrent(Integer maxConcurrent) {
        this.maxConcurrent = maxConcurrent;
    }

    public Duration getDrainTimeout() {
        return drainTimeout;
    }

    public void setDrainTimeout(Duration drainTimeout) {
        this.drainTimeout = drainTimeout;
    }

    public Duration getRetention() {
        return retention;
    }

    public void setRetention(Duration retention) {
        this.retention = retention;
    }

    public Map<String, String> getTags() {
        return tags;
    }

    public Nacos getNacos() {
        return nacos;
    }

    /** For an application that does not register in Nacos through Spring Cloud Alibaba. */
    public static class Nacos {
        /** Nacos's address, such as "127.0.0.1:8848", or several with commas. If it is set, the executor registers itself. */
        private String serverAddr;

        /** ID of the namespace. The default is the public one. */
        private String namespace;

        /** User name, if Nacos requires a login. */
        private String username;

        /** Password, if Nacos requires a login. */
        private String password;

        /** Access key, for a managed Nacos. */
        private String accessKey;

        /** Secret key of the access key. */
        private String secretKey;

        /** File of PEM certificates to trust in place of the JVM's. It turns TLS on, as https:// in the address does. */
        private String caFile;

        /** Name that tasks give as executorService, with GROUP@@ before it for another group. The default is spring.application.name. */
        private String service;

        /** Address at which dispatchers reach this instance. The default is this host's on the route to Nacos. */
        private String ip;

        /** Port at which dispatchers reach this instance. The default is the web server's. */
        private Integer port;

        /** Weight of this instance, for tasks with route: weighted. */
        private double weight = 1;

        public String getServerAddr() {
            return serverAddr;
        }

        public void setServerAddr(String serverAddr) {
            this.serverAddr = serverAddr;
        }

        public String getNamespace() {
            return namespace;
        }

        public void setNamespace(String namespace) {
            this.namespace = namespace;
        }

        public String getUsername() {
            return username;
        }

        public void setUsername(String username) {
            this.username = username;
        }

        public String getPassword() {
            return password;
        }

        public void setPassword(String password) {
            this.password = password;
        }

        public String getAccessKey() {
            return accessKey;
        }

        public void setAccessKey(String accessKey) {
            this.accessKey = accessKey;
        }

        public String getSecretKey() {
            return secretKey;
        }

        public void setSecretKey(String secretKey) {
            this.secretKey = secretKey;
        }

        public String getCaFile() {
            return caFile;
        }

        public void setCaFile(String caFile) {
            this.caFile = caFile;
        }

        public String getService() {
            return service;
        }

        public void setService(String service) {
            this.service = service;
        }

        public String getIp() {
            return ip;
        }

        public void setIp(String ip) {
            this.ip = ip;
        }

        public Integer getPort() {
            return port;
        }

        public void setPort(Integer port) {
            this.port = port;
        }

        public double getWeight() {
            return weight;
        }

        public void setWeight(double weight) {
            this.weight = weight;
        }
    }
}
