/**
 * Fits the executor into an application: its beans, its life cycle, its web server, Nacos and Micrometer. Only the
 * auto-configuration imports it.
 */
package io.github.nacron.internal.spring;
