package compat;

import static compat.Kit.*;
import static java.util.concurrent.TimeUnit.*;
import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.client.admin.PulsarAdminException.*;
import org.apache.pulsar.common.policies.data.*;

/** A tour of the admin library, whose classes must be able to read each answer. */
final class Administration {
    static void addTo(Suite suite) {
        suite.add("admin: brokers and clusters", t -> {
            var brokers = t.admin.brokers();
            brokers.healthcheck(org.apache.pulsar.common.naming.TopicVersion.V2);
            equal(List.of(brokers.getLeaderBroker().getBrokerId()), brokers.getActiveBrokers("standalone"));
            check(brokers.getVersion().startsWith("4.0."), "the version is " + brokers.getVersion());
            equal("standalone", brokers.getRuntimeConfigurations().get("clusterName"));

            var clusters = t.admin.clusters();
            equal(SERVICE_URL, clusters.getCluster("standalone").getBrokerServiceUrl());
            clusters.createCluster("other", ClusterData.builder().serviceUrl(ADMIN_URL).brokerServiceUrl(SERVICE_URL).build());
            sameItems(List.of("other", "standalone"), clusters.getClusters());
            clusters.deleteCluster("other");
            refused(NotFoundException.class, () -> clusters.getCluster("other"));
        });

        suite.add("admin: tenants and namespaces", t -> {
            var tenants = t.admin.tenants();
            var namespaces = t.admin.namespaces();
            tenants.createTenant("tour", new TenantInfoImpl(Set.of("a"), Set.of("standalone")));
            refused(ConflictException.class, () -> tenants.createTenant("tour", tenants.getTenantInfo("tour")));
            tenants.updateTenant("tour", new TenantInfoImpl(Set.of("b"), Set.of("standalone")));
            equal(Set.of("b"), tenants.getTenantInfo("tour").getAdminRoles());
            namespaces.createNamespace("tour/ns", 8);
            equal(List.of("tour/ns"), namespaces.getNamespaces("tour"));
            equal(8, namespaces.getBundles("tour/ns").getNumBundles());
            equal(List.of("standalone"), namespaces.getNamespaceReplicationClusters("tour/ns"));
            namespaces.grantPermissionOnNamespace("tour/ns", "app", Set.of(AuthAction.produce));
            equal(Map.of("app", Set.of(AuthAction.produce)), namespaces.getPermissions("tour/ns"));
            namespaces.setProperty("tour/ns", "owner", "me");
            equal(Map.of("owner", "me"), namespaces.getProperties("tour/ns"));
            refused(ConflictException.class, () -> tenants.deleteTenant("tour"));
            namespaces.deleteNamespace("tour/ns");
            tenants.deleteTenant("tour");
            check(!tenants.getTenants().contains("tour"), "the tenant is still there");
        });

        suite.add("admin: policies", t -> {
            var namespaces = t.admin.namespaces();
            var ns = t.ownNamespace();
            equal(null, namespaces.getRetention(ns));
            namespaces.setRetention(ns, new RetentionPolicies(60, 100));
            namespaces.setNamespaceMessageTTL(ns, 600);
            var quota = BacklogQuota.builder().limitSize(1 << 20).limitTime(-1).retentionPolicy(BacklogQuota.RetentionPolicy.producer_exception).build();
            namespaces.setBacklogQuota(ns, quota);
            var rate = DispatchRate.builder().dispatchThrottlingRateInMsg(2000).dispatchThrottlingRateInByte(1 << 20).ratePeriodInSecond(2).build();
            namespaces.setDispatchRate(ns, rate);
            namespaces.setPersistence(ns, new PersistencePolicies(1, 1, 1, 0));
            var policies = namespaces.getPolicies(ns);
            equal(List.of(new RetentionPolicies(60, 100), 600, new PersistencePolicies(1, 1, 1, 0)),
                    List.of(policies.retention_policies, policies.message_ttl_in_seconds, policies.persistence));
            equal(rate, namespaces.getDispatchRate(ns));
            equal(Map.of(BacklogQuota.BacklogQuotaType.destination_storage, quota), namespaces.getBacklogQuotaMap(ns));

            var own = t.admin.topicPolicies();
            t.producer().create();
            equal(600, own.getMessageTTL(t.topic(), true));
            own.setMessageTTL(t.topic(), 30);
            own.setMaxProducers(t.topic(), 1);
            eventually("the topic's policies", () -> Objects.equals(1, own.getMaxProducers(t.topic())));
            equal(30, own.getMessageTTL(t.topic(), true));
            refused(PulsarClientException.ProducerBusyException.class, () -> t.producer().create());
            own.removeMessageTTL(t.topic());
            eventually("the removal", () -> own.getMessageTTL(t.topic()) == null);
        });

        suite.add("admin: topics", t -> {
            var topics = t.admin.topics();
            var ns = t.ownNamespace();
            topics.createPartitionedTopic(t.topic(), 2, Map.of("k", "v"));
            equal(Map.of("k", "v"), topics.getProperties(t.topic()));
            equal(List.of(t.topic()), topics.getPartitionedTopicList(ns));
            sameItems(List.of(t.topic() + "-partition-0", t.topic() + "-partition-1"), topics.getList(ns));
            equal(List.of(SERVICE_URL, SERVICE_URL), List.copyOf(t.admin.lookups().lookupPartitionedTopic(t.topic()).values()));
            topics.createSubscription(t.topic(), "s", MessageId.earliest);
            var producer = t.producer().create();
            send(producer, numbers(0, 4));
            var stats = topics.getPartitionedStats(t.topic(), true);
            equal(List.of(4L, 4L, 2), List.of(stats.getMsgInCounter(), stats.getSubscriptions().get("s").getMsgBacklog(), stats.getPartitions().size()));
            equal(2, topics.getPartitionedInternalStats(t.topic()).partitions.size());
            topics.grantPermission(t.topic(), "app", Set.of(AuthAction.consume));
            equal(Map.of("app", Set.of(AuthAction.consume)), topics.getPermissions(t.topic()));
            refused(PreconditionFailedException.class, () -> topics.deletePartitionedTopic(t.topic()));
            producer.close();
            topics.deletePartitionedTopic(t.topic());
            equal(List.of(), topics.getList(ns));
        });

        suite.add("admin: messages and cursors", t -> {
            var topics = t.admin.topics();
            var topic = t.topic();
            topics.createSubscription(topic, "s", MessageId.earliest, false, Map.of("team", "x"));
            equal(Map.of("team", "x"), topics.getSubscriptionProperties(topic, "s"));
            var producer = t.producer().create();
            var first = (MessageIdAdv) producer.newMessage().key("k").property("p", "q").eventTime(5).value("0").send();
            var ids = send(producer, numbers(1, 6));
            equal(ids.get(4), topics.getLastMessageId(topic));
            equal(first, topics.getMessageIdByTimestamp(topic, 1));
            var stored = topics.getMessagesById(topic, first.getLedgerId(), first.getEntryId()).get(0);
            equal(List.of("0", "k", "q", 5L), List.of(new String(stored.getData()), stored.getKey(), stored.getProperty("p"), stored.getEventTime()));
            equal("5", new String(topics.examineMessage(topic, "latest", 1).getData()));

            topics.skipMessages(topic, "s", 2);
            equal("2", new String(topics.peekMessages(topic, "s", 1).get(0).getData()));
            var internal = topics.getInternalStats(topic);
            equal(List.of(6L, first.getLedgerId() + ":1"), List.of(internal.numberOfEntries, internal.cursors.get("s").markDeletePosition));
            equal(4L, topics.analyzeSubscriptionBacklog(topic, "s", Optional.empty()).getMessages());
            topics.resetCursor(topic, "s", ids.get(3));
            t.awaitBacklog(2);
            topics.resetCursor(topic, "s", 1);
            t.awaitBacklog(6);
            topics.skipAllMessages(topic, "s");
            t.awaitBacklog(0);
            topics.deleteSubscription(topic, "s");
            refused(NotFoundException.class, () -> topics.deleteSubscription(topic, "s"));
        });
    }
}
